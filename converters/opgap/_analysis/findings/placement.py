"""Findings about where work runs, and how much of the device it uses."""

from collections.abc import Iterator

import polars as pl

from opgap._analysis.findings import thresholds
from opgap._analysis.findings.case import Case, listed, total
from opgap._analysis.operators import totals
from opgap._model import units
from opgap._model.columns import per_value
from opgap._model.operator_types import common_type
from opgap._model.summary import Finding
from opgap._model.vocabulary import AI_CPU, HOST_CPU, WORK, counted


def cpu_fallback(case: Case) -> Iterator[Finding]:
    device = case.ledger.device
    accelerators = [other for other in case.trace.devices if other.source == device.source and not other.is_host]
    beside_one = device.is_host and bool(accelerators)
    rows = case.kernels if beside_one else case.kernels.filter(pl.col("engine").is_in([AI_CPU, HOST_CPU]))
    if not rows.height:
        return
    time, copies, copying = case.wall(total(rows)), 0, 0
    for other in accelerators if beside_one else []:
        calls = case.trace.spans[case.arrays.ids(other.source, other.name, "host")]
        calls = calls.filter(per_value(calls["op_type"], common_type) == "Copy")
        ids = (
            calls.filter(pl.col("run").is_in(rows["run"].unique().drop_nulls().to_list())) if case.run_count else calls
        )["id"].to_numpy()
        # A copy's call also waits for the device's queue, which is no cost of the fallback.
        work = case.arrays.ids(other.source, other.name, *WORK)
        waited = case.arrays.time(work)
        copies += len(ids)
        copying += (case.arrays.time(ids) - waited).total
    if time + copying < thresholds.FALLBACK_SHARE * case.time:
        return
    place = f"the CPU instead of {accelerators[0].name}" if beside_one else f"the {rows['engine'][0]}"
    message = (
        f"Work that falls to {place} takes {units.share(time, case.time)} of {case.scope} ({case.each(time)}): "
        f"{listed(totals(rows, 'type'))}."
    )
    blind = any(not other.work_recorded for other in accelerators) and bool(copies)
    if copies:
        message += f" It causes {counted(copies, 'copy call')}, taking {case.each(copying)}" + (
            ", waits for the device included." if blind else "."
        )
    yield case.finding("cpu-fallback", message, time + copying, case.longest(rows["id"].to_numpy()), estimated=blind)


def memory_headroom(case: Case) -> Iterator[Finding]:
    device = case.ledger.device
    capacity = (
        device.memory_bytes
        if device.is_host and case.has_accelerator
        else case.reading.device_memory or device.memory_bytes
    )
    if not capacity or not case.time:
        return
    # The highest of all series: what the allocator holds, or other processes use, is no room either.
    samples = case.trace.counters.filter(device=device.name, unit="bytes")
    if not samples.height:
        return
    peak, moment = samples.select("value", "start_ns").row(int(samples["value"].arg_max() or 0))
    if 0 < peak < thresholds.HEADROOM_SHARE * capacity:
        message = (
            f"Memory peaks at {units.size(peak)}, {units.share(peak, capacity)} of {units.size(capacity)}, so a "
            "larger batch may raise throughput."
        )
        # At best, a batch that fills the memory takes no longer than this one. What another finding explains is its
        # own.
        open_time = case.time - case.wall(case.kernel_time - total(case.kernels))
        where = min(moment, case.ledger.start_ns), max(moment, case.ledger.end_ns)
        where = case.run_range(case.steady.argmax()) if case.run_count else where
        yield case.finding("memory-headroom", message, open_time * (1 - peak / capacity), where, estimated=True)
