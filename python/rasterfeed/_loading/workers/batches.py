"""The batches of one pass, from workers."""

from __future__ import annotations

import io
import pickle
import time
import weakref
from collections.abc import Callable
from typing import Any

from . import board, sendable
from .errors import BatchError, with_message
from .pool import Job, Pool
from .snapshot import Snapshot
from .task import ALL_ROWS, PACKING, Request
from .unpacking import Arrival

RequestOf = Callable[[int], "tuple[Request, int]"]
"""Gives a ticket's batch, and that batch's number in its epoch."""
_NO_CLASSES = pickle.dumps([], 5)


class WorkerBatches:
    """Batch n goes to worker n modulo their count, as in torch. So a dataset with state of its own repeats too."""

    def __init__(self, pool: Pool, snapshot: Snapshot, prefetch_factor: int) -> None:
        self._pool, self._prefetch_factor = pool, prefetch_factor
        self.snapshot = snapshot
        self._jobs: dict[int, Job] = {}

    @property
    def depth(self) -> int:
        """How many batches to have under way, with the one that is being waited for."""
        return min(self._prefetch_factor * self._pool.count + 1, self._pool.ring.most_batches())

    def take(self, tickets: range, request_of: RequestOf, keep_waiting: Callable[[], None]) -> Any:
        """The batch of the first ticket. Taking it a second time makes it again."""
        pool, jobs = self._pool, self._jobs
        with pool.turn(keep_waiting):
            for ticket in tickets:
                if ticket not in jobs:
                    job = self._job_for(*request_of(ticket))
                    if job.error is None:
                        pool.submit(job)
                    jobs[ticket] = job
            pool.wait(jobs[tickets[0]], keep_waiting)
            started = time.monotonic_ns()
            # The next batch's copy to the GPU then overlaps the training step of this one.
            for ticket in tickets[: 1 if pool.unpacker.uploader is None else 2]:
                job = jobs[ticket]
                if job.arrival is None and job.slot is not None and job.packed is not None:
                    try:
                        job.arrival = Arrival(pool.unpacker, job.slot, job.packed)
                    except RuntimeError:  # The GPU's memory may suffice once this batch is due.
                        if ticket == tickets[0]:
                            raise
            job = jobs.pop(tickets[0])
            if job.arrival is None:
                raise BatchError(job.error or RuntimeError("the batch was not made"))
            try:
                batch = job.arrival.batch(job.known)
            except Exception as error:
                raise BatchError(with_message(error, f"{job.request.describe(PACKING)}: {error}")) from None
            elapsed, counts = time.monotonic_ns() - started, pool.board.trainer
            counts[board.UNPACK_NS] += elapsed
            counts[board.WAITED_NS] += elapsed
            counts[board.SAMPLES] += len(job.request.indices)
            if not jobs:
                del job
                pool.publish(at_once=True)
            return batch

    def _job_for(self, request: Request, number: int) -> Job:
        job = Job(request, b"", self.snapshot.known, self.snapshot, number % self._pool.count, weakref.ref(self))
        if set(map(type, request.indices)) <= {int, str}:
            job.pickled_request = pickle.dumps(tuple(request), 5) + _NO_CLASSES
            return job
        file = io.BytesIO()
        pickler = sendable.Pickler(file)
        try:
            pickler.dump_with_classes(tuple(request))
        except Exception as error:
            job.error = TypeError(f"{request.describe(ALL_ROWS)}: the indices cannot be sent to a worker ({error})")
        job.pickled_request, job.known = file.getvalue(), [*job.known, *pickler.by_value]
        return job
