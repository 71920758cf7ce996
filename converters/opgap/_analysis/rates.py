"""A device's roofline as results: the rows of `--by shape`, the summary's figures and the timeline's arguments."""

from dataclasses import replace
from typing import Any

import polars as pl

from opgap._analysis.device import DeviceAnalysis
from opgap._analysis.operators import metric_means
from opgap._analysis.roofline import IS_COUNTED, KNOWS_BOTH_LIMITS, by_shape, main_kernels, rated
from opgap._model import tensors
from opgap._model.arguments import CORE_ARGUMENT, ROOFLINE_ARGUMENTS, argument
from opgap._model.columns import where
from opgap._model.frames import stack_family
from opgap._model.summary import Group, Rates
from opgap._model.trace import TEXT, Trace
from opgap._model.vocabulary import MATRIX_CORE, MIXED_CORES, PIPE_TITLES, VECTOR_CORE

_RATES = ("flops_per_second", "bytes_per_second", "of_peak", "bound", "least_ns")
_FAMILY = "opgap roofline"
_BATCH_CALLS = 100_000


def rated_shapes(one: DeviceAnalysis, calls: pl.DataFrame, *more_keys: str) -> pl.DataFrame:
    rows = rated(by_shape(calls, *more_keys), one.peak)
    if one.device.work_recorded:
        return rows
    # The host's time in a call says nothing of how fast the device did the work.
    return rows.with_columns(*(pl.lit(None, rows.schema[name]).alias(name) for name in _RATES), above_peak=False)


def shape_name(trace: Trace, op_type: str, signature: int | None) -> str:
    """`MatMul [8,64];[64,32] -> [8,32]`."""
    if signature is None:
        return op_type
    known = trace.signatures[signature]
    # Scalars and unused slots would only make the name longer.
    sides = [tensors.shapes(tensor.shape for tensor in side if tensor.shape) for side in (known.inputs, known.outputs)]
    if sides[1] in ("", sides[0]):
        return f"{op_type} {sides[0]}".rstrip()
    return f"{op_type} {sides[0] or '?'} -> {sides[1]}"


def shape_groups(one: DeviceAnalysis) -> list[Group]:
    rows = rated_shapes(one, one.kernel_costs.with_columns(core=_cores(one)), "core")
    rows = rows.with_columns(both_limits=KNOWS_BOTH_LIMITS).hstack(_busiest_pipes(one, rows))
    runs = int(one.has_budget.sum())
    return [_group(one.trace, row, runs) for row in rows.drop("call").iter_rows(named=True)]


def _group(trace: Trace, row: dict[str, Any], runs: int) -> Group:
    return Group(
        name=shape_name(trace, row["type"], row["signature"]),
        count=row["count"],
        total_ns=row["dur_ns"],
        max_ns=row["max_ns"],
        op_type=row["type"],
        dtype=row["dtype"],
        per_run_ns=round(row["dur_ns"] / runs) if runs else None,
        flops=None if row["flops"] is None else round(row["flops"]),
        bytes=None if row["bytes"] is None else round(row["bytes"]),
        flops_per_second=row["flops_per_second"],
        bytes_per_second=row["bytes_per_second"],
        of_peak=row["of_peak"],
        both_limits=row["both_limits"],
        above_peak=row["above_peak"],
        bound=row["bound"],
        core=row["core"],
        pipe=row["pipe"],
        pipe_share=row["pipe_share"],
    )


def _cores(one: DeviceAnalysis) -> pl.Series:
    """Where a device has several kinds of core: the source's own name for that of each call, else its engine."""
    engines = one.kernel_costs["engine"].cast(pl.String)
    cores = engines.set(~engines.is_in([MATRIX_CORE, VECTOR_CORE, MIXED_CORES]).fill_null(False), None)
    if not one.kernel_costs.height:
        return cores
    stated = argument(one.trace, CORE_ARGUMENT, main_kernels(one.kernel_costs, one.operators).to_numpy())
    return cores if stated is None else stated.cast(pl.String).fill_null(cores)


def _busiest_pipes(one: DeviceAnalysis, rows: pl.DataFrame) -> pl.DataFrame:
    """For each row, the pipe with the largest share of its kernels' cycles. All zero means that none was counted."""
    busiest: list[tuple[str | None, float | None]] = [(None, None)] * rows.height
    if one.trace.metrics.height and rows.height:
        kernels = rows.select("call").with_row_index("row").explode("call").join(one.operators, on="call")
        for means in metric_means(one.trace, kernels, "row").iter_rows(named=True):
            share, pipe = max((means[name] or 0.0, title) for name, title in PIPE_TITLES.items())
            if share:
                busiest[means["row"]] = pipe, round(share, 4)
    return pl.DataFrame(busiest, schema={"pipe": pl.String, "pipe_share": pl.Float64}, orient="row")


def device_rates(one: DeviceAnalysis) -> Rates | None:
    """None if no call has both a cost and a time on the device."""
    rows = rated_shapes(one, where(one.kernel_costs, IS_COUNTED & (pl.col("dur_ns") > 0)))
    if not rows.height or not one.device.work_recorded:
        return None

    def mean(amount: str) -> float | None:
        known = rows.drop_nulls(["flops", amount])
        return 1e9 * float(known[amount].sum()) / int(known["dur_ns"].sum()) if known.height else None

    # A device can have two peaks for one type. The one that most time is set against stands for it.
    peaks = rows.filter(pl.col("flops") > 0).drop_nulls(["dtype", "peak_flops"]).unique("dtype", maintain_order=True)
    by_type = dict(peaks["dtype", "peak_flops"].iter_rows())
    origin = one.peak.origin
    with_matrix_units = (dtype for dtype in by_type if dtype in one.peak.known.matrix_flops)
    lower = [dtype for dtype in with_matrix_units if by_type[dtype] != one.peak.flops_per_s(dtype)]
    if lower:
        origin += f", without the matrix units in {' and '.join(lower)}"
    return Rates(
        flops_per_second=mean("flops"),
        bytes_per_second=mean("bytes"),
        peak_flops_per_second=by_type,
        peak_bytes_per_second=one.peak.bytes_per_s,
        peak_origin=origin,
        above_peak_ns=int(rows.filter("above_peak")["dur_ns"].sum()),
    )


def with_roofline_arguments(trace: Trace, of_devices: list[list[pl.DataFrame]]) -> Trace:
    """For a timeline. Only a call's longest kernel has them, so that a sum counts each call once."""
    frames = [frame for own in of_devices for frame in own]
    if not frames:
        return trace
    return replace(trace, args={**trace.args, _FAMILY: stack_family(frames)})


def roofline_arguments(one: DeviceAnalysis) -> list[pl.DataFrame]:
    """In batches, since `rated` makes many more columns than are shown."""
    if not one.device.work_recorded:
        return []
    calls = where(one.kernel_costs["call", "id", "dur_ns", "flops", "bytes", "dtype", "family"], IS_COUNTED)
    calls = calls.with_columns(id=main_kernels(calls, one.operators))
    return [_shown(rated(batch, one.peak)) for batch in calls.iter_slices(_BATCH_CALLS)]


def _shown(rows: pl.DataFrame) -> pl.DataFrame:
    # Whole numbers are shorter in a file than doubles, and easier to read there.
    shown = rows.with_columns(
        pl.col("flops", "bytes", "flops_per_second", "bytes_per_second").cast(pl.Int64, strict=False),
        pl.when(pl.col("bound").is_not_null()).then(pl.col("of_peak").round(4)),
        pl.col("bound").cast(TEXT),
        above_peak=pl.when("above_peak").then(True),
    )
    return shown.select("id", **{name: pl.col(column) for column, name in ROOFLINE_ARGUMENTS.items()})
