"""Keeps a loader's Python workers running, and gives them jobs."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import select
import signal
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ... import _native
from . import board
from .board import Board
from .channel import Channel
from .launcher_process import LauncherProcess, describe_exit, is_stopped
from .packing import Packed
from .ring import Ring, Slot
from .snapshot import Snapshot
from .task import ALL_ROWS, STARTING, Request
from .unpacking import Arrival, Unpacker, loads, read

# These keep the sockets from filling up, so that no send blocks.
_MOST_JOBS_A_WORKER = 32
_MOST_STARTING = 32
_MOST_CRASHES = 3
_MOST_KILLS = 10
_MOST_STOPPED_SECONDS = 2
_SENT_SIGNALS = signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT  # They say nothing about a sample.


@dataclass(eq=False, repr=False)
class Job:
    request: Request
    pickled_request: bytes
    known: Sequence[Any]
    snapshot: Snapshot
    worker: int
    owner: weakref.ref[Any]
    """The job is wanted for as long as this lives."""
    ticket: int = 0
    slot: Slot | None = None
    """The slot that a worker is filling, or has filled."""
    packed: Packed | None = None
    arrival: Arrival | None = None
    error: Exception | None = None
    crashes: int = 0
    kills: int = 0

    @property
    def is_answered(self) -> bool:
        return self.packed is not None or self.error is not None


@dataclass(eq=False, repr=False)
class _Worker:
    number: int
    serial: int
    channel: Channel
    process: int | None = None
    has_hung_up: bool = False
    jobs: dict[int, Job] = field(default_factory=dict)
    slots: weakref.WeakSet[Slot] = field(default_factory=weakref.WeakSet)
    """The slots whose descriptors it has."""


class Pool:
    """It has no thread. Workers run ahead by themselves, and are supervised while the trainer waits for a batch.

    A job is *unsent*, then with its worker, and then answered. When a worker ends, its jobs are unsent again, and get
    new slots, so a worker that cannot be killed writes to nothing that is read. After an error of the machine, or
    Ctrl-C in the middle of a step, the same happens to all workers, and the next call starts afresh.
    """

    def __init__(self, workers: int, torch: Any, gpu: int, pins: bool) -> None:
        self.count, self._process = workers, os.getpid()
        self.ring, self.board = Ring(workers), Board(workers)
        self.unpacker = Unpacker(self.ring, torch, gpu, pins)
        self._lock = threading.RLock()
        self._stats = _native.StatsClient()
        self._timeout = _native.timeout_seconds()
        self._numbers = itertools.count(1)
        self._unsent: dict[int, Job] = {}
        self._unanswered: dict[int, Job] = {}
        self._workers: dict[int, _Worker] = {}
        self._launcher: LauncherProcess | None = None
        self._snapshot: Snapshot | None = None
        self._is_loaded = False
        self._poll = select.poll()
        self._is_in_step = False
        self._losses = self._silences = 0
        self._memory_kills = _native.out_of_memory_kills()
        self._figures_ns = 0

    @contextlib.contextmanager
    def turn(self, keep_waiting: Callable[[], None]) -> Iterator[None]:
        """Threads take turns. `submit` and `wait` need one."""
        while not self._lock.acquire(timeout=0.1):
            keep_waiting()
        try:
            yield
        finally:
            self._lock.release()

    def submit(self, job: Job) -> None:
        job.ticket = next(self._numbers)
        self._unanswered[job.ticket] = self._unsent[job.ticket] = job

    def wait(self, job: Job, keep_waiting: Callable[[], None]) -> None:
        """Returns when the job is answered. `keep_waiting` may raise, and the call can then be repeated."""
        self._step(job, None)
        if job.is_answered:
            return
        counts, watch = self.board.trainer, _Watch()
        counts[board.WAITING_SINCE] = since = time.monotonic_ns()
        try:
            while not job.is_answered:
                self._poll.poll(100)
                keep_waiting()
                self._step(job, watch)
        finally:
            counts[board.WAITING_SINCE] = 0
            counts[board.WAITED_NS] += time.monotonic_ns() - since

    def stats(self) -> str:
        return self._stats.stats()

    def close(self) -> None:
        if os.getpid() != self._process:  # A forked child must leave its parent's workers and slots alone.
            return
        with self._lock:
            self._end_launcher()
            self._unanswered.clear()
            self._unsent.clear()

    def _step(self, awaited: Job, watch: _Watch | None) -> None:
        was_interrupted, self._is_in_step = self._is_in_step, True
        try:
            if was_interrupted:
                self._end_launcher()
            self._forget_unwanted()
            self._receive()
            if watch is not None and not awaited.is_answered:
                self._check(awaited, watch)
            if self._unsent:
                self._send(awaited.snapshot)
            self.publish()
        except OSError as error:
            if error.errno not in (errno.EMFILE, errno.ENFILE, errno.ETOOMANYREFS, errno.ENOMEM, errno.EAGAIN):
                raise
            advice = {errno.ENOMEM: "free some memory", errno.EAGAIN: "raise `ulimit -u`"}.get(
                error.errno, "raise `ulimit -n`"
            )
            raise RuntimeError(f"the Python workers cannot go on ({error}); use fewer, or {advice}") from error
        self._is_in_step = False

    def _forget_unwanted(self) -> None:
        oldest = next(iter(self._unanswered.values()), None)
        if oldest is not None and oldest.owner() is None:
            self._unanswered = {ticket: job for ticket, job in self._unanswered.items() if job.owner() is not None}
            self._unsent = {ticket: job for ticket, job in self._unsent.items() if ticket in self._unanswered}
            self.board.trainer[board.OLDEST_WANTED] = min(self._unanswered, default=next(self._numbers))

    def _send(self, snapshot: Snapshot) -> None:
        # A forked launcher has no other task than the one that it was forked with.
        if self._snapshot is not snapshot and snapshot.fd is None:
            self._end_launcher()
        if self._launcher is None:
            uploader = self.unpacker.uploader
            self._launcher = LauncherProcess(snapshot, self.board, b"" if uploader is None else uploader.uuid)
            self._poll.register(self._launcher.channel.fd, select.POLLIN)
        if self._snapshot is not snapshot:
            for outdated in list(self._workers.values()):
                self._remove(outdated)
            self._snapshot, self._is_loaded, self._launcher.is_responsive[0] = snapshot, False, False
            self._launcher.channel.send("load", snapshot.number, fd=snapshot.fd)
        if not self._is_loaded:
            return
        for job in [job for job in self._unsent.values() if job.snapshot is snapshot]:
            worker = self._workers.get(job.worker) or self._start(job.worker, self._launcher)
            if worker is None or len(worker.jobs) >= _MOST_JOBS_A_WORKER:
                continue
            job.slot = slot = self.ring.take(worker.number, job)
            os.pwrite(slot.fd, job.pickled_request, 0)
            is_new = slot not in worker.slots
            worker.channel.send(job.ticket, slot.number, len(job.pickled_request), fd=slot.fd if is_new else None)
            worker.slots.add(slot)
            worker.jobs[job.ticket] = self._unsent.pop(job.ticket)

    def _start(self, number: int, launcher: LauncherProcess) -> _Worker | None:
        if sum(worker.process is None for worker in self._workers.values()) >= _MOST_STARTING:
            return None
        ours, theirs = Channel.pair()
        worker = self._workers[number] = _Worker(number, next(self._numbers), ours)
        self.board.workers[number][board.TICKET] = 0
        launcher.channel.send("start", worker.serial, number, fd=theirs.fd)
        theirs.close()
        self._poll.register(ours.fd, select.POLLIN)
        return worker

    def _receive(self) -> None:
        readable = dict(self._poll.poll(0))
        if not readable or self._launcher is None:
            return
        for worker in self._workers.values():
            if worker.channel.fd in readable:
                self._read_answers(worker)
        try:
            while self._launcher.channel.fd in readable and (message := self._launcher.channel.receive()):
                self._on_launchers_message(self._launcher, *message)
        except EOFError:
            if not self._launcher.end.alive:  # Python is exiting, and this is a daemon thread.
                raise SystemExit from None
            self._launcher.is_responsive[0] = True
            self._launcher.end()
            status = self._launcher.exit_status()
            was_killed = status is None or -status in _SENT_SIGNALS
            self._lose_launcher("ended" if status is None else describe_exit(status), was_killed or self._is_loaded)

    def _read_answers(self, worker: _Worker) -> None:
        try:
            while not worker.has_hung_up and (message := worker.channel.receive()):
                ticket, kind, *place = message
                job = worker.jobs.pop(ticket)
                self._losses = self._silences = 0
                if kind == "batch":
                    job.packed = Packed(*place)
                elif kind != "skipped" and job.slot is not None:
                    job.error = read(job.slot, Packed(*place)).rebuild(lambda data, job=job: loads(data, job.known))
                    if kind == "unstarted":  # That is no fault of the batch, so it is not skipped.
                        error, job.error = job.error, None
                        raise error
                self._unanswered.pop(ticket, None)
        except EOFError:
            worker.has_hung_up = True
            self._poll.unregister(worker.channel.fd)
            if self._launcher is not None:  # The process has normally ended, and then this leaves its status as it is.
                self._launcher.channel.send("kill", worker.serial, False)

    def _on_launchers_message(self, launcher: LauncherProcess, kind: str, subject: Any, value: Any = None) -> None:
        if kind == "folder":
            self._stats.attach(subject)
        elif kind == "failed":
            raise RuntimeError(subject)
        elif kind == "loaded":
            self._is_loaded = launcher.is_responsive[0] = (
                self._snapshot is not None and subject == self._snapshot.number
            )
        elif worker := next((worker for worker in self._workers.values() if worker.serial == subject), None):
            if kind == "started":
                worker.process = value
            else:
                self._read_answers(worker)
                self._replace(worker, describe_exit(value), is_suspect=-value not in _SENT_SIGNALS)

    def _check(self, awaited: Job, watch: _Watch) -> None:
        """Watches the process that the awaited job depends on at this moment."""
        worker = self._workers.get(awaited.worker)
        if worker is not None and worker.process is not None and not worker.has_hung_up:
            counts = self.board.workers[worker.number]
            watch.observe(worker.process, counts[board.TICKET], counts[board.STAGE])
            if watch.stopped_seconds >= _MOST_STOPPED_SECONDS:
                self._replace(worker, "was stopped by a signal", is_suspect=False)
            elif watch.silent_seconds > self._timeout:
                self._replace(worker, f"gave no answer for {self._timeout} s", is_suspect=True, shows_stack=True)
        elif self._launcher is not None:
            watch.observe(self._launcher.id, self._is_loaded, None if worker is None else worker.serial)
            if watch.stopped_seconds >= _MOST_STOPPED_SECONDS:
                self._lose_launcher("was stopped by a signal", True)
            elif watch.silent_seconds > self._timeout:
                self._silences += 1
                self._launcher.is_responsive[0] = False
                self._lose_launcher(f"gave no answer for {self._timeout} s", self._silences < _MOST_CRASHES)

    def _replace(self, worker: _Worker, how: str, is_suspect: bool, shows_stack: bool = False) -> None:
        ticket, stage = self.board.workers[worker.number][board.TICKET : board.STAGE + 1]
        job = next(iter(worker.jobs.values()), None)
        self._remove(worker, shows_stack)
        self.board.trainer[board.RESTARTS] += 1
        if job is not None:
            stage = stage if ticket == job.ticket else ALL_ROWS if ticket else STARTING
            job.crashes, job.kills = job.crashes + is_suspect, job.kills + (not is_suspect)
            if job.kills >= _MOST_KILLS:
                job.kills = 0
                raise RuntimeError(f"the Python workers keep ending: the last {how}{self._memory_advice()}")
            if job.crashes >= _MOST_CRASHES:
                job.crashes = 0
                where = job.request.describe(stage)
                error = RuntimeError(f"{where}: it ended {_MOST_CRASHES} workers in a row; the last {how}")
                if stage == STARTING:
                    raise error
                job.error = error
                self._unsent.pop(job.ticket, None)
                self._unanswered.pop(job.ticket, None)
                return
        _native.warn(f"python worker {worker.process} {how}; starting another")

    def _remove(self, worker: _Worker, shows_stack: bool = False) -> None:
        del self._workers[worker.number]
        if not worker.has_hung_up:
            self._poll.unregister(worker.channel.fd)
        if self._launcher is not None:
            self._launcher.channel.send("kill", worker.serial, shows_stack)
        self._unsend(list(worker.jobs.values()))

    def _unsend(self, jobs: list[Job]) -> None:
        for job in jobs:
            slot, job.slot = job.slot, None
            if slot is not None:
                self.ring.discard(slot)
        self._unsent = {ticket: job for ticket, job in self._unanswered.items() if job.slot is None}

    def _lose_launcher(self, how: str, may_retry: bool) -> None:
        self._end_launcher()
        self._losses += 1
        if not may_retry or self._losses >= _MOST_KILLS:
            self._losses = self._silences = 0
            raise RuntimeError(f"the Python workers cannot start: their launcher {how}{self._memory_advice()}")
        self.board.trainer[board.LAUNCHER_RESTARTS] += 1
        _native.warn(f"the launcher {how}; starting another")

    def _end_launcher(self) -> None:
        launcher, self._launcher, self._snapshot, self._is_loaded = self._launcher, None, None, False
        self._workers, self._poll = {}, select.poll()
        if launcher is not None:
            launcher.end()
        self._unanswered = {ticket: job for ticket, job in self._unanswered.items() if not job.is_answered}
        self._unsend(list(self._unanswered.values()))

    def _memory_advice(self) -> str:
        if _native.out_of_memory_kills() == self._memory_kills:
            return ""
        return "; the kernel has been killing processes for lack of memory, so use fewer workers or smaller batches"

    def publish(self, at_once: bool = False) -> None:
        """The ring's figures for stats take a walk over all slots, so they are renewed only ten times a second."""
        if (now := time.monotonic_ns()) - self._figures_ns < 100_000_000 and not at_once:
            return
        self._figures_ns, counts, slots = now, self.board.trainer, self.ring.all()
        ready = [job for slot in slots if (job := slot.job()) is not None and job.packed is not None]
        counts[board.SLOTS], counts[board.FREE_SLOTS] = len(slots), sum(slot.is_free for slot in slots)
        counts[board.RING_BYTES] = sum(len(slot.memory) for slot in slots)
        counts[board.READY_SAMPLES] = sum(len(job.request.indices) for job in ready)
        counts[board.PINNED] = self.unpacker.uploader is not None and self.unpacker.uploader.can_pin


class _Watch:
    """How long a process has shown no progress. A long gap between two calls means that the whole job was suspended."""

    def __init__(self) -> None:
        self.silent_seconds = self.stopped_seconds = 0.0
        self._progress: object = None
        self._last = time.monotonic()

    def observe(self, process: int, *progress: object) -> None:
        now = time.monotonic()
        gap, self._last = min(now - self._last, 0.25), now
        if (process, progress) != self._progress:
            self._progress, self.silent_seconds, self.stopped_seconds = (process, progress), 0, 0
            return
        self.silent_seconds += gap
        self.stopped_seconds = self.stopped_seconds + gap if self.silent_seconds > 0.2 and is_stopped(process) else 0
