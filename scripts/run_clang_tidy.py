"""run_clang_tidy.py BUILD [PART_OF_A_PATH...] runs clang-tidy on every C++ source, or on those named.

The build compiles sources in groups, where each sees the headers of those before it. Here each source of the product
stands alone, so a missing include shows too. Tests stay in their groups, because GoogleTest is slow to read.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# From version 22 on, clang-tidy does not search system headers, which took most of its time.
TIDY = ["clang-tidy-22", "--quiet"]
# One vector target stands for all, since they share their source.
MORE_FLAGS = ["-DHWY_COMPILE_ONLY_STATIC", "-w"]
GCC_ONLY = re.compile(r"-m(tune-ctrl|tls-dialect)=")
NEEDS_MORE = re.compile(r'#include [<"](common/cuda/|consumer/assemble/cuda/|cuda_|rasterfeed/torch)')


def flags_by_source(root: Path, build: Path) -> tuple[dict[Path, list[str]], set[Path]]:
    """The compiler flags of each file to check, and the sources that are checked only within a group."""
    found, grouped = {}, set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file, words = Path(entry["file"]), shlex.split(entry["command"])
        if file.suffix == ".cu":
            continue
        flags = [word for word in words[1 : words.index("-o")] if not GCC_ONLY.match(word)]
        members = re.findall(r'^#include "(.*)"$', file.read_text(), re.MULTILINE) if "Unity" in file.parts else [file]
        sources = [Path(member).resolve() for member in members]
        if "Unity" in file.parts and file.is_relative_to(build / "tests"):
            found[file] = flags
            grouped.update(sources)
        else:
            found.update({source: flags for source in sources if source.is_relative_to(root)})
    return found, grouped


def main() -> int:
    root, build = Path.cwd().resolve(), Path(sys.argv[1]).resolve()
    built, grouped = flags_by_source(root, build)
    tracked = {root / name for name in subprocess.check_output(["git", "ls-files", "*.cpp"], text=True).splitlines()}
    jobs = {file: flags for file, flags in built.items() if file in tracked or "Unity" in file.parts}
    # What this build leaves out takes the flags of the command line's sources, unless it needs CUDA or LibTorch.
    for file in tracked - grouped - set(jobs):
        if not NEEDS_MORE.search(file.read_text()):
            jobs[file] = [*built[root / "cli/main.cpp"], f"-I{root}"]
    if (trainer := root / "examples/train.cpp") in jobs:
        jobs[trainer] = [*jobs[trainer], f"-include{root}/scripts/lint-libtorch.h"]
    if len(sys.argv) > 2:
        jobs = {file: flags for file, flags in jobs.items() if any(part in str(file) for part in sys.argv[2:])}

    def passes(file: Path) -> bool:
        run = subprocess.run([*TIDY, file, "--", *jobs[file], *MORE_FLAGS], cwd=build, capture_output=True, text=True)
        if run.returncode != 0:
            print(run.stdout, run.stderr, flush=True)
        return run.returncode == 0

    # The slowest come first, so that all cores finish at about the same time.
    order = sorted(jobs, key=lambda file: (file != trainer, "Unity" not in file.parts, file))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(passes, order))
    print(f"{passed} of {len(jobs)} sources and groups pass clang-tidy")
    return int(passed < len(jobs) or not jobs)


if __name__ == "__main__":
    sys.exit(main())
