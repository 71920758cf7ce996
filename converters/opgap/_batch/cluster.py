"""Runs the same jobs on a Dask cluster. Its workers need this version of opgap, and the files at the same paths."""

from collections.abc import Iterator

from opgap._batch.jobs import Job, Result, convert, died
from opgap._model.errors import OpgapError
from opgap._model.names import printable
from opgap._model.resources import optional

_CONNECT_S = 15
_WORKERS_S = 120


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
        try:
            client.wait_for_workers(1, timeout=_WORKERS_S)
        except TimeoutError:
            raise OpgapError(
                f"{address}: the scheduler has no workers. Start some with: dask worker {address}"
            ) from None
        futures = {client.submit(convert, job, pure=False, priority=job.size): job for job in jobs}
        for future in distributed.as_completed(list(futures), loop=client.loop):
            job = futures.pop(future)
            try:
                yield job, future.result()
            except distributed.KilledWorker:
                yield job, died(job)
            except Exception as error:  # `convert` raises nothing, so this is the cluster's own
                yield (
                    job,
                    Result(
                        "failed",
                        printable(
                            f"{job.shown}: the cluster could not run it ({error!r}). Is opgap installed on its workers?"
                        ),
                    ),
                )
