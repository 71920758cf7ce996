"""Findings about what the device computes, and how well."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from opgap._analysis.findings import thresholds
from opgap._analysis.findings.context import Candidate, FindingContext, listed, short, total
from opgap._analysis.findings.precision import is_full_precision, is_product, precision_advice
from opgap._analysis.operators import metric_means, signature_numbers, totals
from opgap._analysis.shared import once_per_trace
from opgap._model import units
from opgap._model.columns import having, per_value
from opgap._model.frames import has_values
from opgap._model.operator_types import CONVERSIONS, MATRIX, common_type, only_moves_data
from opgap._model.summary import Total
from opgap._model.trace import Trace, lookup, take
from opgap._model.vocabulary import MATRIX_CORE, MIXED_CORES, PIPE_TITLES, VECTOR_CORE, counted

_COMPUTING = ("vector_pipe", "matrix_pipe")
_COUNTED = (*PIPE_TITLES, "load_to_compute")
_MOST_LOW_KERNELS = 3


def longest_of(context: FindingContext, rows: pl.DataFrame) -> tuple[int, int]:
    return context.longest(rows.filter(pl.col("dur_ns") == pl.max("dur_ns"))["id"].to_numpy())


def kernel_share(context: FindingContext, time: int) -> str:
    return f"{units.share(time, context.kernel_time)} of kernel time ({context.each(time)})"


def slow_dtype(context: FindingContext) -> Iterator[Candidate]:
    trace = context.analysis.trace
    # A CPU moves wide types at full speed.
    awkward = ["bool"] if context.device.is_host else ["bool", "int64", "uint64", "float64"]
    movers = context.kernels.filter(having(context.kernels["type"], only_moves_data))
    if not movers.height:
        return
    dtypes = _data_types(trace).gather(signature_numbers(trace, movers))
    movers = movers.with_columns(dtype=dtypes).filter(pl.col("dtype").is_in(awkward))
    for (op_type, dtype), rows in movers.group_by("type", "dtype", maintain_order=True):
        time = total(rows)
        if time < thresholds.DTYPE_SHARE * context.kernel_time or not context.matters(time, thresholds.KERNEL_SHARE):
            continue
        calls = counted(rows.height, "call")
        message = f"{op_type} only moves data, but on {dtype} it takes {kernel_share(context, time)}, in {calls}."
        saving, where = context.busy_time(time), longest_of(context, rows)
        yield context.finding("slow-dtype", message, saving, where, subject=op_type, op_type=op_type, gives_cause=True)


@once_per_trace
def _data_types(trace: Trace) -> pl.Series:
    """Of each signature. The first input is the data. Later ones are indices and sizes."""
    first_types = [next((tensor.dtype for tensor in one.inputs), None) for one in trace.signatures]
    return pl.Series(first_types, dtype=pl.String)


def hot_operator(context: FindingContext) -> Iterator[Candidate]:
    kernels = context.kernels
    if kernels["name"].n_unique() < thresholds.HOT_MIN_OPERATORS:
        return
    for key in ("name", "type"):
        top = totals(kernels, key)[0]
        if not _is_hot(context, top):
            continue
        rows = kernels["id", "type", "op_type", "dur_ns"].filter(kernels[key] == top.name)
        op_type = rows["type"][0]
        calls = context.costs["type", "dur_ns", "dtype"].filter(context.costs[key] == top.name)
        precision = precision_advice(context, calls)
        # A healthy network spends its time in many matrix operators, so only their precision is worth a finding.
        is_healthy = key == "type" and common_type(op_type) in MATRIX
        if is_healthy and not (precision and is_full_precision(calls)):
            continue
        topic = "hot-operator"
        if is_product(op_type):
            topic = "hot-products-on-cpu" if context.device.is_host else "hot-products"
        elif topic not in context.advice and not context.analysis.trace.signatures:
            topic = "hot-operator-without-shapes"
        what = f"{short(top.name)} ({short(op_type)}) takes"
        if rows["op_type"][0] is None:  # the profile has no types, and its name stands for one
            what = f"{short(top.name)} takes"
        elif top.name == op_type:
            what = f"Operators of type {short(op_type)} take"
        message = f"{what} {kernel_share(context, top.total_ns)}."
        saving = context.busy_time(top.total_ns) * (thresholds.LIMIT_SAVING if is_healthy else 1)
        where = longest_of(context, rows)
        yield context.finding(
            "hot-operator",
            message,
            saving,
            where,
            topic=topic,
            more_advice=precision,
            subject=top.name,
            op_type=op_type,
        )
        return


def _is_hot(context: FindingContext, top: Total) -> bool:
    one_odd_call = context.run_count > 1 and top.max_ns > thresholds.HOT_ODD_CALL * top.total_ns
    dominates = top.total_ns >= thresholds.HOT_SHARE * context.kernel_time
    return dominates and not one_odd_call and context.matters(top.total_ns, thresholds.KERNEL_SHARE)


def conversions(context: FindingContext) -> Iterator[Candidate]:
    rows = context.kernels.filter(per_value(context.kernels["type"], common_type).is_in(list(CONVERSIONS)))
    # Copies that compute hides cost nothing, so only the budget's share of them counts.
    copied = context.parts.get("copy", 0)
    time = context.busy_time(total(rows)) + copied
    if not time or time < thresholds.CONVERSION_SHARE * context.time:
        return
    if copied:
        rows = pl.concat([rows, context.operators.filter(kind="copy")])
    types = totals(rows, "type")
    message = (
        f"Copies, casts and layout changes take {units.share(time, context.time)} of {context.scope} "
        f"({context.each(time)}): {listed(types)}."
    )
    topic = "copies" if 2 * copied > time else "conversions"
    where = longest_of(context, rows)
    yield context.finding(
        "conversions", message, time, where, topic=topic, op_type=leading_type(types), gives_cause=True
    )


def leading_type(types: list[Total]) -> str | None:
    """The type that has most of the time, if one does."""
    whole = sum(one.total_ns for one in types)
    return next((one.name for one in types if 2 * one.total_ns > whole), None)


def vector_heavy(context: FindingContext) -> Iterator[Candidate]:
    rows = context.kernels.filter(engine=VECTOR_CORE)
    vector = total(rows)
    matrix = total(context.kernels["engine", "dur_ns"].filter(pl.col("engine").is_in([MATRIX_CORE, MIXED_CORES])))
    # With no matrix work at all, this is a vector kernel's benchmark and not a model.
    if not matrix or vector < thresholds.VECTOR_SHARE * (vector + matrix):
        return
    if not context.matters(vector, 2 * thresholds.KERNEL_SHARE):
        return
    types = totals(rows, "type")
    message = (
        f"Vector cores work {vector / matrix:.1f} times as long as matrix cores: "
        f"{kernel_share(context, vector)}, led by {listed(types)}."
    )
    saving = context.busy_time(vector - matrix)
    yield context.finding("vector-heavy", message, saving, longest_of(context, rows), op_type=leading_type(types))


def low_utilization(context: FindingContext) -> Iterator[Candidate]:
    trace, titles = context.analysis.trace, context.analysis.source.metric_titles
    if not trace.metrics.height:
        return
    # All zero means that nothing was counted, as for a kernel on the AI CPU.
    counters = lookup(trace.metrics, context.kernels["id"].to_numpy())
    present = [column for column in counters[list(_COUNTED)] if has_values(column)]
    is_counted = sum((column.fill_null(0).to_numpy() for column in present), np.zeros(counters.height)) > 0.02
    kernels = take(context.kernels["id", "type", "dur_ns"], np.flatnonzero(is_counted))
    longest = kernels.group_by("type").agg(pl.sum("dur_ns")).sort("dur_ns", "type", descending=True)
    types = [
        op_type
        for op_type, time in longest.head(_MOST_LOW_KERNELS).iter_rows()
        if context.matters(time, thresholds.KERNEL_SHARE)
    ]
    if not types:
        return
    kernels = kernels.filter(pl.col("type").is_in(types))
    for row in metric_means(trace, kernels, "type").sort("dur_ns", "type", descending=True).iter_rows(named=True):
        op_type, time = row["type"], row["dur_ns"]
        ratio = {name: row[name] or 0.0 for name in _COUNTED}
        computing = max(_COMPUTING, key=ratio.__getitem__)
        busiest = max(PIPE_TITLES, key=ratio.__getitem__)
        # A pipe that did nothing says nothing of the other, if that one was not counted.
        is_known = ratio[computing] > 0 or all(row[name] is not None for name in _COMPUTING)
        is_low = is_known and ratio[computing] < thresholds.LOW_RATIO
        loads_longer = ratio["load_to_compute"] >= thresholds.MEMORY_BOUND
        # A pipe that is mostly idle bounds nothing, even if it is the busiest.
        bounds = ratio[busiest] >= thresholds.BUSY_PIPE and busiest not in _COMPUTING
        if bounds and is_low and busiest == "scalar_pipe":
            topic, verdict, shown = "scalar-bound", "is bound by the scalar unit", [busiest, computing]
        elif bounds and (is_low or loads_longer):
            topic, verdict, shown = "memory-bound", "is bound by memory", [busiest, computing, "load_to_compute"]
        elif is_low:
            topic, shown = "low-utilization", list(dict.fromkeys([busiest, computing]))
            verdict = f"leaves its cores underused, with {PIPE_TITLES[busiest]} as its busiest pipe"
        else:
            continue
        evidence = ", ".join(f"{titles.get(name, name)} {row[name]:.3f}" for name in shown if row[name] is not None)
        message = f"{short(op_type)} {verdict} ({evidence}), and takes {kernel_share(context, time)}."
        saving = context.busy_time(time) * max(1 - ratio[computing], 0)
        where = longest_of(context, kernels.filter(type=op_type))
        precision = precision_advice(context, context.costs.filter(type=op_type)) if topic == "memory-bound" else ""
        yield context.finding(
            "low-utilization",
            message,
            saving,
            where,
            topic=topic,
            more_advice=precision,
            subject=op_type,
            op_type=op_type,
            gives_cause=True,
        )
