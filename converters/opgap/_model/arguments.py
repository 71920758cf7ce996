"""Looks up the vendor's own arguments across all families. They are shown and compared, and no rule rests on them."""

import polars as pl

from opgap._model.frames import as_type, common_type, has_values
from opgap._model.intervals import Ints
from opgap._model.trace import Trace, family_rows
from opgap._model.vocabulary import METRIC_NAMES

CORE_ARGUMENT = "task_type"  # where a source has its own name for the kind of core that ran a kernel
# What a timeline adds to a kernel's arguments. They are worked out anew for each output, and are not read back.
ROOFLINE_ARGUMENTS = {
    name: f"op_{name}"
    for name in ("flops", "bytes", "flops_per_second", "bytes_per_second", "of_peak", "above_peak", "bound")
}
# The same, for a run.
RUN_ARGUMENTS = {name: f"run_{name}" for name in ("class", "budget", "latency_ns")}


def argument(trace: Trace, name: str, ids: Ints) -> pl.Series | None:
    """One argument of these spans; None if none has it. Families that differ in its type get a common one."""
    found = [frame[name].gather(family_rows(frame, ids)) for frame in trace.args.values() if name in frame.columns]
    found = [values for values in found if has_values(values)]
    if not found:
        return None
    dtype = common_type({values.dtype for values in found})
    return pl.select(pl.coalesce(as_type(values, dtype) for values in found)).to_series()


# What a slice of Chrome JSON carries so that its trace can be read back whole, by the column that it comes from.
STORED_ARGUMENTS = {name: f"opgap_{name}" for name in ("id", "parent", "signature", *METRIC_NAMES)}
