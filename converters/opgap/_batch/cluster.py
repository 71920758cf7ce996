"""Runs the same jobs on a Dask cluster. Its workers need this version of opgap, and the files at the same paths."""

import queue
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from opgap._batch.jobs import Job, Result, convert, died
from opgap._model.errors import OpgapError
from opgap._model.names import printable
from opgap._model.resources import optional

_CONNECT_S = 15
_POLL_S = 5
_WORKERS_S = 120  # with no worker for this long, the jobs that are left fail


def run_on_cluster(jobs: list[Job], address: str) -> Iterator[tuple[Job, Result]]:
    if not jobs:
        return
    distributed = optional("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OpgapError(
            f"{address}: no Dask scheduler answers ({error}). Check the address, such as tcp://host:8786."
        ) from None
    with client:
        futures = {client.submit(convert, job, pure=False, priority=job.size): job for job in jobs}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(finished.put)
        staffed = time.monotonic()
        while futures:
            try:
                future = finished.get(timeout=_POLL_S)
            except queue.Empty:
                with suppress(Exception):  # the scheduler itself may be gone
                    staffed = time.monotonic() if client.nthreads() else staffed
                if time.monotonic() - staffed > _WORKERS_S:
                    yield from (
                        (job, _failed(job, f"it has had no workers for {_WORKERS_S} s")) for job in futures.values()
                    )
                    return
                continue
            job = futures.pop(future)
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = died(job)
            except Exception as error:  # `convert` raises nothing, so this is the cluster's own
                result = _failed(job, repr(error))
            yield job, result


def _failed(job: Job, reason: str) -> Result:
    advice = "Check that the scheduler and its workers are up, with this version of opgap, and run the batch again."
    return Result("failed", printable(f"{job.shown}: the cluster could not run it ({reason}). {advice}"))
