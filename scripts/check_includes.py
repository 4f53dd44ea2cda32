"""Compiles alone, for syntax only, each source of the product that the build compiles in a group.

In a group, a source sees the headers of those before it, so a missing include would show only when the group changes.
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


def commands(build: Path) -> list[list[str]]:
    found = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if "/Unity/" not in entry["file"] or Path(entry["file"]).is_relative_to(build.resolve() / "tests"):
            continue
        words = shlex.split(entry["command"])
        sources = re.findall(r'^#include "(.*)"$', Path(entry["file"]).read_text(), re.MULTILINE)
        # The first of a group has nothing before it, so the build has checked that one.
        found += [[*words[: words.index("-o")], "-O0", "-fsyntax-only", source] for source in sources[1:]]
    return found


def main() -> int:
    build = Path(sys.argv[1])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        statuses = list(pool.map(lambda command: subprocess.call(command, cwd=build), commands(build)))
    print(f"{statuses.count(0)} of {len(statuses)} sources compile alone")
    return int(any(statuses) or not statuses)


if __name__ == "__main__":
    sys.exit(main())
