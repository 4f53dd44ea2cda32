import importlib
import os
import re
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
import yaml
from support import ROOT, assert_same, run_python, small_config

import rasterfeed
from rasterfeed import AgentDataset
from rasterfeed.importers import _registry
from rasterfeed.importers._fingerprint import fingerprint_of
from rasterfeed.logs import Writer
from rasterfeed.tables import SceneTables

CONFIG = small_config()

# Each call is noted in the file `calls`.
IMPORTER = """
import functools, json, os
import numpy as np
from rasterfeed.importers import register
from rasterfeed.logs import Lane, Map, Scene, Track

LENGTH = 4.5

@functools.cache
def city(path):
    width = json.loads(path.read_text())["width"]
    return Map([Lane([[0, width], [90, width]], [[0, 0], [90, 0]], id="main")])

@register("drives", "*.npy", side_files="../maps/*.json")
def read(path):
    with open(path.parents[1] / "calls", "a") as calls:
        print(path.name, file=calls)
    for number, positions in enumerate(np.load(path)):
        if positions[0, 1] == 13 and not (path.parents[1] / "died").exists():
            (path.parents[1] / "died").touch()
            os.kill(os.getpid(), 9)
        car = Track("car", "car", positions, np.zeros(len(positions)), (LENGTH, 2, 1.5))
        times = np.arange(len(positions)) * 200_000_000
        yield Scene(f"{path.stem}/{number}", times, [car], ego="car", map=city(path.parents[1] / "maps/city.json"))
"""


@pytest.fixture(autouse=True)
def fresh_start(monkeypatch, tmp_path):
    monkeypatch.setenv("RASTERFEED_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setattr(_registry, "importers", {})


def drives(*ys):
    return np.array([[(2.0 * frame, y) for frame in range(13)] for y in ys])


@pytest.fixture
def folder(tmp_path):
    for name in "train", "maps":
        (tmp_path / name).mkdir()
    (tmp_path / "maps/city.json").write_text('{"width": 4}')
    np.save(tmp_path / "train/a.npy", drives(1, 2))
    np.save(tmp_path / "train/b.npy", drives(3))
    return tmp_path / "train"


def define(code=IMPORTER):
    """Runs the code as a script's or a notebook's."""
    names = {"__name__": "__main__"}
    exec(textwrap.dedent(code), names)
    return names


def take_calls(folder):
    calls = folder.parent / "calls"
    names = sorted(calls.read_text().split()) if calls.exists() else []
    calls.unlink(missing_ok=True)
    return names


def test_an_importer_gives_the_samples_of_a_writer_and_runs_once(folder, tmp_path):
    names = define()
    dataset = AgentDataset(CONFIG, folder)
    assert take_calls(folder) == ["a.npy", "b.npy"]
    define("import os\n" + IMPORTER.replace("LENGTH = 4.5", "LEARNING_RATE = 3  # Unrelated.\nLENGTH = 4.5"))
    assert len(AgentDataset(CONFIG, folder)) == len(dataset) and take_calls(folder) == []

    with Writer(tmp_path / "logs") as writer:
        for path in sorted(folder.iterdir()):
            for scene in names["read"](path):
                writer.add(scene)
    written = AgentDataset(CONFIG, tmp_path / "logs")
    assert len(dataset) == len(written) == 6
    for index in range(6):
        assert_same(dataset[index], written[index])
    assert dataset[0]["curr_speed"] == pytest.approx(10)
    tables = SceneTables(folder / "[a]*")
    assert (tables.kind, tables.ids) == ("drives", ["a/0", "a/1"]) and tables.map(1)[0].id == "main"


def test_no_change_is_served_a_stale_store(folder):
    def seen():
        tables = SceneTables(folder / os.listdir(folder)[0])
        return tables.ids[0], float(tables.states(0)["extent"][0, 0]), float(tables.map(0)[0].left[0, 1])

    (folder / "a.npy").unlink()
    names = define()
    assert seen() == ("b/0", 4.5, 4)
    names["LENGTH"] = 6
    assert seen() == ("b/0", 6, 4)
    define(IMPORTER.replace("(LENGTH,", "(LENGTH * 2,"))
    assert seen() == ("b/0", 9, 4)
    (folder.parent / "maps/city.json").write_text('{"width": 5}')
    assert seen() == ("b/0", 9, 5)
    (folder / "b.npy").rename(folder / "c.npy")
    assert seen() == ("c/0", 9, 5)


def test_a_value_that_was_set_in_another_module_is_used_and_may_be_large(folder, tmp_path, monkeypatch):
    (tmp_path / "fleet_settings.py").write_text("LENGTH = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "fleet_settings", settings := importlib.import_module("fleet_settings"))
    define(
        IMPORTER.replace("(LENGTH,", "(fleet_settings.LENGTH * ONES[7],")
        + "import fleet_settings; ONES = np.ones(10**5)"
    )
    for settings.LENGTH in 2, 3:
        assert SceneTables(folder / "b.npy").states(0)["extent"][0, 0] == settings.LENGTH


def test_a_file_that_is_neither_the_shard_nor_listed_is_refused(folder):
    define(IMPORTER.replace(', side_files="../maps/*.json"', ""))
    with pytest.raises(RuntimeError, match="reads .*maps/city.json, which is not its shard; list that file"):
        AgentDataset(CONFIG, folder, skip_broken=True)


def test_a_folder_is_a_shard_with_its_files_at_any_depth(tmp_path):
    define("""
        import numpy as np
        from rasterfeed.importers import register
        from rasterfeed.logs import Scene, Track

        @register("folders", "*/about.txt")
        def read(path):
            x = float((path / "a/b/c/x.txt").read_text())
            return Scene(path.name, [0], [Track(1, "bus", [[x, 0]], [0], (9, 2, 3))])
    """)
    (tmp_path / "one/a/b/c").mkdir(parents=True)
    (tmp_path / "one/about.txt").touch()
    for x in 1, 2:
        (tmp_path / "one/a/b/c/x.txt").write_text(str(x))
        assert SceneTables(tmp_path).states(0)["position"].tolist() == [[x, 0]]


def test_broken_scenes_and_shards_are_checked_as_a_writers_and_can_be_skipped(folder):
    define()
    np.save(folder / "b.npy", drives(3, np.nan, 5))
    (folder / "c.npy").write_bytes((folder / "a.npy").read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"train/b.npy: scene 'b/1': track 'car' has the position .*skip_broken"):
        AgentDataset(CONFIG, folder)
    dataset = AgentDataset(CONFIG, folder, skip_broken=True)
    assert SceneTables.of(dataset).ids == ["a/0", "a/1", "b/0", "b/2"]
    assert re.search(r"train/c.npy: .* \(in read, line \d+\)", dataset.skipped()[1])

    define(IMPORTER.replace("200_000_000", "200"))
    with pytest.raises(ValueError, match="scene 'a/0': .*timestamps"):
        AgentDataset(CONFIG, folder / "a.npy")


def test_an_attribute_with_fractions_in_a_later_shard_is_not_cut_to_a_whole_number(folder):
    define(IMPORTER.replace('ego="car",', 'ego="car", attributes={"rain": 1 if path.stem == "a" else 0.5},'))

    def dataset_with(dtype):
        return AgentDataset({**CONFIG, "sample_params": {"attributes": {"scene": {"rain": dtype}}}}, folder)

    with pytest.raises(ValueError, match="rain has fractions"):
        dataset_with("int32")
    dataset = dataset_with("float32")
    assert [dataset[index]["scene_rain"] for index in (0, 5)] == [1, 0.5]


def test_a_mistake_in_the_code_is_no_broken_shard(folder, capfd):
    define(IMPORTER.replace("(LENGTH,", "(LENTGH,"))
    with pytest.raises(RuntimeError, match="a.npy: NameError: .*LENTGH"):
        AgentDataset(CONFIG, folder, skip_broken=True)
    assert ", in read\n" in capfd.readouterr().err


def test_an_importer_that_dies_within_a_shard_repeats_no_scene(folder):
    define()
    np.save(folder / "a.npy", drives(1, 2, 13, 4))
    assert SceneTables(folder / "a.npy").ids == ["a/0", "a/1", "a/2", "a/3"]
    assert take_calls(folder) == ["a.npy", "a.npy"]


def test_a_pickled_dataset_and_the_commands_bring_the_importer_to_a_new_process(folder, tmp_path):
    (tmp_path / "my_importer.py").write_text(IMPORTER)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    make = "import pickle, rasterfeed, my_importer\n"
    make += "open('saved', 'wb').write(pickle.dumps(rasterfeed.AgentDataset('config.yaml', 'train')))"
    run_python("-c", make, cwd=tmp_path)
    assert len(take_calls(folder)) == 2
    command = [sys.executable, "-m", "rasterfeed", "prepare", "--config", "config.yaml", "--source", "train"]
    assert "no dataset is in this folder" in subprocess.run(command, cwd=tmp_path, capture_output=True).stderr.decode()
    output = run_python(*command[1:], cwd=tmp_path, env={**os.environ, "RASTERFEED_IMPORTERS": "my_importer.py"})
    assert "with 6 samples" in output.stdout and take_calls(folder) == []

    (tmp_path / "my_importer.py").unlink()
    load = "import pickle; print(pickle.load(open('saved', 'rb'))[5]['centroid'][1])"
    environment = {**os.environ, "RASTERFEED_CACHE": str(tmp_path / "empty cache")}
    assert run_python("-c", load, cwd=tmp_path, env=environment).stdout == "3.0\n"


def test_bad_registrations_are_refused(folder):
    for name, pattern, fault in [
        ("waymo", "*.npy", "rasterfeed's own"),
        ("argoverse", "*.npy", "rasterfeed's own"),
        ("../up", "*.npy", "lower-case"),
        ("mine", "**/a/*.npy", "for folders"),
    ]:
        with pytest.raises(ValueError, match=fault):
            rasterfeed.importers.register(name, pattern)
    lock = threading.Lock()
    rasterfeed.importers.register("locked", "*.npy")(lambda path: lock)
    with pytest.raises(TypeError, match="locked cannot be sent to another process"):
        AgentDataset(CONFIG, folder)


MODULES = {
    "main.py": """
        import dataclasses, enum, functools, re, threading
        import numpy as np
        import own_package.shapes
        from own_package.units import to_metres

        NAMES = {"car", "bus", "tram", "van"}
        TABLE = np.arange(2000) * 1
        WORD = re.compile("[a-y]+")
        LOCK = threading.Lock()
        UNUSED = 101

        class Colour(enum.Enum):
            RED = 102

        @dataclasses.dataclass
        class Settings:
            gain: float = 103

            @property
            def twice(self):
                return self.gain * 104

        def scaled(factor):
            return lambda x: x * factor

        SCALE = scaled(105)

        @functools.lru_cache
        def cached(x, y=106):
            return cached(x - y) if x else 107

        def unused():
            return 108

        def read(path, settings=Settings(109)):
            from own_package import late
            with LOCK:
                parts = [own_package.shapes.area(one) for one in NAMES if WORD.match(one)]
            return parts, to_metres(TABLE), late.OFFSET, Colour.RED, settings.twice, SCALE(cached(1))
    """,
    "__init__.py": "from . import model",
    "model.py": "DEPTH = 110",
    "shapes.py": "from . import deep\ndef area(x): return deep.side(x) ** 111",
    "deep.py": "def side(x): return 112",
    "units.py": "FOOT = 113\nINCH = 114\ndef to_metres(x): return x * FOOT",
    "late.py": "OFFSET = 115",
}


@pytest.mark.parametrize(
    ("before", "after", "counts"),
    [
        *((str(number), "7", number not in (101, 108, 110, 114)) for number in range(101, 116)),
        ('"van"', '"vans"', True),
        ("(2000) * 1", "(2000) * 2", True),
        ("[a-y]", "[a-z]", True),
        ('"car", "bus"', '"bus", "car"', False),
        ("        def read", "        # A comment.\n\n        def read", False),
    ],
)
def test_a_fingerprint_covers_all_that_the_function_can_reach_and_no_more(tmp_path, monkeypatch, before, after, counts):
    def fingerprint(place, *change):
        (tmp_path / place / "own_package").mkdir(parents=True)
        for name, code in MODULES.items():
            (tmp_path / place / "own_package" / name).write_text(textwrap.dedent(code.replace(*change)))
        monkeypatch.syspath_prepend(tmp_path / place)
        try:
            return fingerprint_of(importlib.import_module("own_package.main").read, "own_package.main")
        finally:
            for name in [name for name in sys.modules if name.startswith("own_package")]:
                del sys.modules[name]

    assert before in "".join(MODULES.values())
    assert (fingerprint("old", "", "") != fingerprint("new", before, after)) == counts


def test_the_manuals_importer_opens_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    (tmp_path / "drives").mkdir()
    np.savez("drives/first.npz", nanoseconds=np.arange(13) * 10**8, positions=drives(1, 2), yaws=np.zeros((2, 13)))
    page = (ROOT / "docs/datasets.md").read_text()
    (code,) = (block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "register(" in block)
    dataset = define(code)["dataset"]
    assert len(dataset) == 4 and dataset.scenario_id(0) == "first"


def test_a_list_loads_the_importers_of_the_variable_once(folder, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'loads')!r}, 'a').write('+')\n{IMPORTER}")
    monkeypatch.setenv("RASTERFEED_IMPORTERS", str(tmp_path / "mine.py"))
    assert len(AgentDataset(CONFIG, sorted(folder.iterdir()))) == 6
    assert (tmp_path / "loads").read_text() == "+"
