"""The `rasterfeed` command."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these signals, and the program that exec starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if not os.environ.get("RASTERFEED_PYTHON"):
        os.environ["RASTERFEED_PYTHON"] = sys.executable
    program = str(Path(__file__).parent / "bin" / "rasterfeed")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
