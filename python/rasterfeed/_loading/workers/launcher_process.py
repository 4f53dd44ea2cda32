"""Starts and ends a launcher, from the trainer."""

from __future__ import annotations

import contextlib
import gc
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Callable

import threadpoolctl

from ... import _native
from . import launcher
from .board import Board
from .channel import Channel
from .snapshot import Loaded, Snapshot, worker_environment

# The user's script is never run again, so it needs no `if __name__ == "__main__"`.
_PROGRAM = f"""\
import sys; del sys.path[0]
import json; sys.path[:], has_torch, *arguments = json.loads(sys.argv[1])
has_torch or sys.modules.setdefault("torch", None)
from {launcher.__name__} import main; main(*arguments)"""


class LauncherProcess:
    """The launcher and its workers end when this object does."""

    def __init__(self, snapshot: Snapshot, board: Board, gpu: bytes) -> None:
        self.channel, theirs = Channel.pair()
        self.is_responsive = [False]
        """Its one item says whether the launcher would notice a hang-up, which it does not while it loads."""
        trainer, cores = os.getpid(), _native.cores_for_children()
        self.exit_status: Callable[[], int | None]
        if snapshot.fd is None:
            arguments = trainer, theirs, board, cores, gpu, Loaded(snapshot.task, [])
            fork = multiprocessing.get_context("fork").Process(target=_run_forked, args=arguments, daemon=True)
            fork.start()
            self.id, self.exit_status = int(fork.pid or 0), lambda: fork.exitcode
        else:
            settings = [list(map(str, sys.path)), snapshot.task.has_torch, trainer, theirs.fd, board.fd]
            process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, json.dumps([*settings, len(board.workers), cores, gpu.hex()])],
                stdin=subprocess.DEVNULL,
                pass_fds=(theirs.fd, board.fd),
                start_new_session=True,
                env=worker_environment(),
            )
            self.id, self.exit_status = process.pid, process.poll
        theirs.close()
        self.end = weakref.finalize(self, _end, trainer, self.id, self.exit_status, self.channel, self.is_responsive)


def _end(
    trainer: int, process: int, exit_status: Callable[[], int | None], channel: Channel, is_responsive: list[bool]
) -> None:
    def wait(seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while exit_status() is None and time.monotonic() < deadline:
            time.sleep(0.001)

    if os.getpid() != trainer:
        return
    was_running = exit_status() is None
    channel.hang_up()
    wait(3 if is_responsive[0] and not is_stopped(process) else 0)
    if was_running:  # Otherwise its id may be another process's by now.
        with contextlib.suppress(OSError):
            os.killpg(process, signal.SIGKILL)  # This also ends what the user's code has started.
    if exit_status() is None:  # A new fork may not have its own session yet.
        os.kill(process, signal.SIGKILL)
        wait(3)


def is_stopped(process: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{process}/stat", "rb") as status:
        return status.read().rpartition(b")")[2].split()[:1] == [b"T"]
    return False


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def _run_forked(trainer: int, channel: Channel, board: Board, cores: list[int], gpu: bytes, loaded: Loaded) -> None:
    gc.freeze()  # The trainer's garbage may hold GPU memory, which this process must not free.
    os.setsid()
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    os.environ.update(worker_environment())
    threadpoolctl.threadpool_limits(1)
    launcher.run(trainer, channel, board, cores, gpu, loaded)
