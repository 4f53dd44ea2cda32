"""The process that loads the user's dataset once, and forks the workers from itself.

Importing torch takes seconds and much memory, and a fork takes milliseconds and shares that memory. Unlike the
trainer, this process has no threads and no CUDA context, so it is safe to fork. The trainer decides when a worker
starts and ends.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import os
import select
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from typing import NoReturn

from ... import _native
from . import snapshot
from .board import Board
from .channel import Channel
from .errors import Failure
from .snapshot import Loaded
from .worker import Worker, flush_output

_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15
_MOST_ERROR_CHARACTERS = 12_000
_prctl = ctypes.CDLL(None).prctl


def main(trainer: int, fd: int, board_fd: int, workers: int, cores: list[int], gpu: str) -> NoReturn:
    for inherited in fd, board_fd:
        os.set_inheritable(inherited, False)
    run(trainer, Channel(fd), Board(workers, board_fd), cores, bytes.fromhex(gpu), None)


def run(trainer: int, channel: Channel, board: Board, cores: list[int], gpu: bytes, loaded: Loaded | None) -> NoReturn:
    """The process must lead a session of its own, so that Ctrl-C reaches only the trainer."""
    status = 1
    try:
        _prctl(_PR_SET_NAME, b"rasterfeed-launcher")  # `rasterfeed stats` looks for this name.
        # A stopped launcher could not see its trainer end. The signal must do no harm, since it also comes when only
        # the trainer's thread ends.
        _prctl(_PR_SET_PDEATHSIG, signal.SIGCONT)
        if cores:
            os.sched_setaffinity(0, cores)
        _Launcher(trainer, channel, board, gpu, loaded).serve()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        flush_output()
        os._exit(status)


class _Launcher:
    def __init__(self, trainer: int, channel: Channel, board: Board, gpu: bytes, loaded: Loaded | None) -> None:
        self._trainer, self._channel, self._board, self._gpu, self._loaded = trainer, channel, board, gpu, loaded
        self._workers: dict[int, int] = {}  # The process ids, by the numbers that the trainer has given them.
        self._stats = _native.StatsServer(trainer)
        self._wakeups, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def serve(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        poll = select.poll()
        for fd in self._channel.fd, self._wakeups, self._stats.fileno():
            poll.register(fd, select.POLLIN)
        self._channel.send("folder", self._stats.folder)
        try:
            while os.getppid() == self._trainer:
                readable = dict(poll.poll(1000))
                if self._stats.fileno() in readable:
                    figures = {**self._board.figures(), "starting": 0}
                    self._stats.answer(figures, list(self._workers.values()), self._gpu)
                if self._wakeups in readable:
                    os.read(self._wakeups, 4096)
                while message := self._channel.receive():
                    getattr(self, f"_{message[0]}")(*message[1:])
                self._reap()
        except EOFError:
            pass
        finally:
            self._end_all()

    def _load(self, number: int, fd: int | None = None) -> None:
        try:
            if fd is not None:
                self._loaded = None
                gc.unfreeze()
                gc.collect()
                with self._ending_with_trainer():
                    self._loaded = snapshot.load(fd)
                    if self._loaded.task.probably_uses_torch:  # Otherwise each worker would import it.
                        importlib.import_module("torch")
                os.close(fd)
        except Exception as error:
            message = Failure.of("the workers cannot load the dataset", error).message
            half = _MOST_ERROR_CHARACTERS // 2
            self._channel.send(
                "failed", message if len(message) < 2 * half else f"{message[:half]}...{message[-half:]}"
            )
            return
        gc.freeze()  # A worker's collector would otherwise write to every object, and so copy their pages.
        self._channel.send("loaded", number)

    def _start(self, serial: int, number: int, fd: int) -> None:
        flush_output()
        launcher = os.getpid()
        try:
            process = os.fork()
        except OSError as error:
            self._channel.send("failed", f"cannot start a Python worker ({error}); use fewer, or raise `ulimit -u`")
        else:
            if process == 0:
                self._become_worker(launcher, number, fd)
            self._workers[serial] = process
            self._channel.send("started", serial, process)
        os.close(fd)

    def _kill(self, serial: int, shows_stack: bool) -> None:
        if (process := self._workers.get(serial)) is not None:
            if shows_stack:
                os.kill(process, signal.SIGUSR2)
                time.sleep(0.1)
            os.kill(process, signal.SIGKILL)

    def _reap(self) -> None:
        for serial, process in list(self._workers.items()):
            ended, status = os.waitpid(process, os.WNOHANG)
            if ended:
                del self._workers[serial]
                self._channel.send("ended", serial, os.waitstatus_to_exitcode(status))

    def _end_all(self) -> None:
        for serial in self._workers:
            self._kill(serial, False)
        deadline = time.monotonic() + 2
        while self._workers and time.monotonic() < deadline:
            time.sleep(0.001)
            self._reap()
        del self._stats  # That removes the folder.

    def _become_worker(self, launcher: int, number: int, fd: int) -> NoReturn:
        # The channel stays open until the exit, or the trainer would have the worker killed before it has a status.
        status, channel = 1, Channel(fd)
        try:
            _prctl(_PR_SET_NAME, b"rasterfeed-py")
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            self._channel.close()
            with contextlib.suppress(OSError, ValueError):  # There may be no standard error.
                faulthandler.enable(2)
                faulthandler.register(signal.SIGUSR2, 2)
            if os.getppid() == launcher and self._loaded is not None:
                Worker(self._loaded, number, channel, self._board).run()
            status = 0
        except SystemExit as stop:
            status = stop.code if isinstance(stop.code, int) else 1
        except BaseException:
            traceback.print_exc()
        finally:
            flush_output()
            os._exit(status)

    @contextlib.contextmanager
    def _ending_with_trainer(self) -> Iterator[None]:
        """The user's imports may hang, and the process must still not outlive its trainer."""

        def watch() -> None:
            while not is_done.wait(0.5):
                if os.getppid() != self._trainer:
                    os.killpg(0, signal.SIGKILL)

        is_done, watcher = threading.Event(), threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            is_done.set()
            watcher.join()
