"""Settings of the libraries and allocators beneath opgap."""

import gc
import os

_JEMALLOC = "_RJEM_MALLOC_CONF"
_CORES_PER_ARENA = 2
_OBJECTS_PER_COLLECTION = 300_000  # more than the imports make
_LONGEST_ARRAY_BYTES = 31 << 20  # glibc reuses none that is longer


def before_heavy_imports() -> None:
    """For a process of opgap's own. Child processes inherit these, so commands that run a model do not call it."""
    # Polars' allocator gives each thread an arena, and what one frees the others cannot use. Fewer arenas take a tenth
    # off the peak of a large conversion. With no arena apart for large columns, one that is freed serves the next.
    arenas = max((os.cpu_count() or 1) // _CORES_PER_ARENA, 1)
    ours = f"narenas:{arenas},muzzy_decay_ms:0,oversize_threshold:0"
    # A caller that has imported Polars passes its settings on. Later ones win, so the user's own still count.
    inherited = os.environ.get(_JEMALLOC, "")
    if ours not in inherited:
        os.environ[_JEMALLOC] = f"{ours},{inherited}".rstrip(",")
    os.environ.setdefault("POLARS_THP", "1")  # with huge pages, filling a large table takes far fewer faults
    reuse_allocations(_LONGEST_ARRAY_BYTES)
    # No matrix is multiplied here, and each of BLAS's threads would spin for a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def reuse_allocations(size: int) -> None:
    """Keeps freed memory of up to this size for the next use, instead of faulting it in again each time.

    glibc takes the largest allocation that it has seen freed as its measure. This one is never touched.
    """
    bytes(size)


def collect_garbage_seldom() -> None:
    """For a process of opgap's own. At Python's usual rate, collecting takes a tenth of the start-up."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
