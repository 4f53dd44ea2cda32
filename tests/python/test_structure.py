"""Rules about the source itself."""

import ast
import graphlib
import importlib.util
import re

from support import ROOT

PACKAGE = ROOT / "python/rasterfeed"


def imported_names(path):
    """Those of every import in the file, also within a function or for a type checker."""
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_no_modules_import_each_other_in_a_circle():
    def name_of(path):
        return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")

    def module_of(name):
        return name if name in modules or name == "rasterfeed._native" else name.rpartition(".")[0]

    modules = {name_of(path): path for path in PACKAGE.rglob("*.py")}
    graph = {name: set(map(module_of, imported_names(path))) for name, path in modules.items()}
    assert "rasterfeed.configs" in graph["rasterfeed"]
    graphlib.TopologicalSorter(graph).prepare()  # Its CycleError names the circle.


def test_each_package_without_which_a_test_would_skip_is_among_the_requirements():
    tests = ROOT / "tests/python"
    listed = "".join(path.read_text() for path in tests.glob("requirements*.txt"))
    required = set(re.findall(r"^[\w-]+", listed, re.MULTILINE))
    own = {"rasterfeed", *(path.stem for path in tests.glob("*.py"))}
    packages = {
        "PIL": "Pillow",
        "cv2": "opencv-python-headless",
        "google": "protobuf",
        "stable_baselines3": "stable-baselines3",
        "yaml": "PyYAML",
    }
    text = "".join(path.read_text(encoding="utf-8") for path in tests.glob("*.py"))
    needed = set(re.findall(r'(?:importorskip|find_spec)\("(\w+)', text)) - own
    assert "torch" in needed and {packages.get(name, name) for name in needed} <= required
