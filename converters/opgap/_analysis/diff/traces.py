"""Compares two traces: for each steady run where both have runs, else for each kernel call."""

from dataclasses import replace
from typing import Literal

from opgap._analysis.analysis import Analysis
from opgap._analysis.classes import ONLY_CLASS
from opgap._analysis.diff.changes import compare, regression
from opgap._analysis.diff.host import compare_activities, compare_periods, compare_regions, sampling_warnings
from opgap._analysis.diff.judging import judged
from opgap._analysis.diff.labels import described, different_settings
from opgap._analysis.diff.loop import REGION_TIME
from opgap._analysis.diff.matching import Operator, match
from opgap._analysis.diff.outcomes import outcomes
from opgap._analysis.diff.scopes import ByScope, compare_scopes
from opgap._analysis.diff.sides import DeviceSide
from opgap._analysis.operators import totals
from opgap._model.comparison import Change, DeviceDiff, DiffData, Operators, Unmatched
from opgap._model.errors import InputError
from opgap._model.measurements import Measurement
from opgap._model.vocabulary import BUDGET

_SHOULD_AGREE = ("threads", "precision", "streams", "requests", "batch_size", "input_shapes", "chip")  # settings
_MOST_TYPES = 10  # whose metrics are compared

BatchSizes = tuple[int, int] | None


def compare_traces(
    before: Analysis, after: Analysis, sizes: BatchSizes, metric: str | None, by_scope: ByScope | None
) -> DiffData:
    old, new = _sides(before), _sides(after)
    pairs = _pairs(old, new)
    warnings: list[str] = []
    alike = [sides for first, second in pairs for sides in _by_class(first, second, warnings)]
    devices = [_device(first, second, sizes, metric, warnings) for first, second in alike]
    if by_scope:
        for device, (first, second) in zip(devices, alike, strict=True):
            device.scopes = compare_scopes(first, second, by_scope, warnings)
    _add_regions(devices, alike)
    _leave_breakdowns_unjudged(devices, alike)
    headline, headline_device = max(judged(devices, metric), key=lambda one: regression(one[0]))
    first_side, second_side = described(before.trace, after.trace)
    return DiffData(
        before=first_side,
        after=second_side,
        headline=headline,
        headline_class=None if headline.metric == REGION_TIME else headline_device.run_class,
        devices=devices,
        settings=different_settings(before.trace, after.trace),
        only_before=[side.device.name for side in old if all(side is not first for first, _ in pairs)],
        only_after=[side.device.name for side in new if all(side is not second for _, second in pairs)],
        warnings=list(dict.fromkeys(warnings)),
    )


def _add_regions(devices: list[DeviceDiff], pairs: list[tuple[DeviceSide, DeviceSide]]) -> None:
    """Regions belong to a source, not to one of its devices or classes, so they are compared once."""
    done = set()
    for device, (old, new) in zip(devices, pairs, strict=True):
        sources = old.device.source, new.device.source
        if sources not in done:
            device.regions = compare_regions(old, new)
            done.add(sources)


def _leave_breakdowns_unjudged(devices: list[DeviceDiff], pairs: list[tuple[DeviceSide, DeviceSide]]) -> None:
    """Mean times beside a source's timed runs only break those down, and have no spread to be judged by."""
    timed = {old.device.source for old, _ in pairs if old.per_run}
    for device, (old, _) in zip(devices, pairs, strict=True):
        device.in_headline = old.per_run or not (old.device.means and old.device.source in timed)


def _sides(analysis: Analysis) -> list[DeviceSide]:
    sides = [
        DeviceSide(one, [finding for finding in analysis.findings if finding.device == one.device.name])
        for one in analysis.devices
        if one.operators.height
    ]
    if not sides:
        label = analysis.trace.sources[0].label
        raise InputError(f"{label}: no operator ran in it, so there is nothing to compare. Profile an inference.")
    return sides


def _pairs(old: list[DeviceSide], new: list[DeviceSide]) -> list[tuple[DeviceSide, DeviceSide]]:
    """Devices of one name; else of one name but for a merge's labels; else in order, which is accelerators first."""
    for key in (str, lambda name: name.rpartition("/")[2]):
        first, later = ({key(side.device.name): side for side in sides} for sides in (old, new))
        are_distinct = len(first) == len(old) and len(later) == len(new)
        named = [(first[name], later[name]) for name in first if name in later]
        if are_distinct and named:
            return named
    return list(zip(old, new, strict=False))


def _by_class(old: DeviceSide, new: DeviceSide, warnings: list[str]) -> list[tuple[DeviceSide, DeviceSide]]:
    """A pair for each class of runs that both have. The findings go with the largest."""
    before, after = old.classes, new.classes
    is_plain = len(before) == len(after) == 1 and (before == after or ONLY_CLASS in before + after)
    if is_plain or not before or not after:
        return [(old, new)]
    shared = [name for name in before if name in after]
    if set(before) != set(after):
        action = "Only those that both have are compared." if shared else "All runs are compared, whatever their work."
        warnings.append(
            f"The classes of runs differ: {', '.join(before)} before and {', '.join(after)} after. {action}"
        )
    if not shared:
        return [(old, new)]
    largest, *others = shared
    return [(replace(old, run_class=largest), replace(new, run_class=largest))] + [
        (replace(old, run_class=name, findings=[]), replace(new, run_class=name, findings=[])) for name in others
    ]


def _device(old: DeviceSide, new: DeviceSide, sizes: BatchSizes, metric: str | None, warnings: list[str]) -> DeviceDiff:
    old.per_run = new.per_run = bool(old.run_count and new.run_count)
    name = old.device.name
    _warn_of_differences(old, new, sizes, warnings)
    guessed = any(side.analysis.runs.are_estimates for side in (old, new))
    # Unprofiled runs have no class.
    unprofiled = old.per_run and bool(old.source.unprofiled_ns and new.source.unprofiled_ns) and old.run_class is None
    if old.per_run:
        times = [
            Measurement(
                "unprofiled" if unprofiled else name,
                "latency",
                "ns",
                side.source.unprofiled_ns if unprofiled else tuple(side.latencies[side.steady].tolist()),
            )
            for side in (old, new)
        ]
    else:
        times = [side.time_of(name, side.operators, "kernel_time") for side in (old, new)]
    main = compare(*times, estimated=guessed)
    per_sample = throughput = None
    if sizes:
        scaled = [
            replace(
                time,
                metric="time_per_sample",
                samples=tuple(t / size for t in time.samples),
                spread=time.spread and time.spread / size,
            )
            for time, size in zip(times, sizes, strict=True)
        ]
        per_sample = compare(*scaled, estimated=guessed)
        rates = [
            Measurement(time.subject, "throughput", "samples/s", tuple(1e9 / max(t, 1e-9) for t in time.samples))
            for time in scaled
        ]
        throughput = compare(*rates, estimated=guessed) if old.per_run else None
    blind = old.partly_unobserved or new.partly_unobserved
    if blind and metric in BUDGET and metric != "unobserved":
        raise InputError(f"{name}: much of a side's time is unobserved, so {metric} cannot be judged. Judge latency.")
    budgets = [(old.budget(kind), new.budget(kind)) for kind in BUDGET]
    period = compare_periods(old, new, estimated=guessed)
    activities = compare_activities(old, new, whole_turns=period is not None, estimated=blind)
    warnings += sampling_warnings(activities)
    metrics = _metrics(old, new, metric)
    return DeviceDiff(
        before=name,
        after=new.device.name,
        basis=_basis(old, new),
        runs=(old.run_count, new.run_count),
        run_class=old.run_class,
        latency=main if old.per_run else None,
        kernel_time=None if old.per_run else main,
        time_per_sample=per_sample,
        throughput=throughput,
        budget=[
            compare(first, second, estimated=a or b or (blind and first.subject != "unobserved"))
            for (first, a), (second, b) in budgets
        ],
        operators=_operators(old, new),
        metrics=metrics,
        types_without_metrics=max(old.calls["type"].n_unique() - _MOST_TYPES, 0) if metrics else 0,
        unprofiled_runs=(len(old.source.unprofiled_ns), len(new.source.unprofiled_ns)) if unprofiled else None,
        profiled_latency=_profiled_latency(old, new, estimated=guessed) if unprofiled else None,
        period=period,
        activities=activities,
        findings=outcomes(old, new, main, sizes[0] / sizes[1] if sizes else 1),
    )


def _profiled_latency(old: DeviceSide, new: DeviceSide, *, estimated: bool) -> Change:
    first, second = (
        Measurement(old.device.name, "profiled_latency", "ns", tuple(side.latencies[side.steady].tolist()))
        for side in (old, new)
    )
    return compare(first, second, estimated=estimated)


def _basis(old: DeviceSide, new: DeviceSide) -> Literal["steady run", "mean inference", "kernel call"]:
    if not old.per_run:
        return "kernel call"
    if any(side.source.stated_latency and side.source.stated_latency.mean_ns for side in (old, new)):
        return "mean inference"
    return "steady run"


def _warn_of_differences(old: DeviceSide, new: DeviceSide, sizes: BatchSizes, warnings: list[str]) -> None:
    for name in _SHOULD_AGREE:
        first, second = old.source.settings.get(name), new.source.settings.get(name)
        if first and second and first != second and not (sizes and name in ("batch_size", "input_shapes")):
            warnings.append(f"The settings differ: {name} is {first} before and {second} after.")
    if bool(old.source.unprofiled_ns) != bool(new.source.unprofiled_ns):
        warnings.append(
            "Only one side has an unprofiled latency, so the profiled ones are compared. `opgap record` stores both."
        )
    if bool(old.run_count) != bool(new.run_count):
        warnings.append("Only one side marks runs, so the comparison is for each kernel call.")
    if old.device.means != new.device.means:
        warnings.append("One side's times are means, which may include its warm-up.")
    if not (old.device.work_recorded and new.device.work_recorded):
        warnings.append("A device's work was not recorded, so its operators' times are the host's launches and waits.")


def _operators(old: DeviceSide, new: DeviceSide) -> Operators:
    matches, gone, added = match(old.operators, new.operators, same_runtime=old.device.runtime == new.device.runtime)

    def share(part: list[Operator], side: DeviceSide) -> float:
        return sum(map(side.median_of, part)) / (sum(map(side.median_of, side.operators)) or 1)

    def shares(*, by_name: bool) -> tuple[float, float]:
        own = [found for found in matches if found.by_name == by_name]
        return share([one for m in own for one in m.before], old), share([one for m in own for one in m.after], new)

    def unmatched(operators: list[Operator], side: DeviceSide) -> list[Unmatched]:
        found = [Unmatched(name=o.name, op_type=o.op_type, time_ns=round(side.median_of(o))) for o in operators]
        return sorted(found, key=lambda one: -one.time_ns)

    changes = [m.described(compare(old.time_of(m.subject, m.before), new.time_of(m.subject, m.after))) for m in matches]
    return Operators(
        by_name=shares(by_name=True),
        by_type=shares(by_name=False),
        changed=sorted(changes, key=lambda change: -abs(change.after - change.before)),
        added=unmatched(added, new),
        gone=unmatched(gone, old),
    )


def _metrics(old: DeviceSide, new: DeviceSide, asked: str | None) -> list[Change]:
    wanted = {*old.source.metric_titles.values(), asked}
    names = [name for name in old.metrics.drop("type").columns if name in wanted]
    pairs = [
        (old.metric(top.name, name), new.metric(top.name, name))
        for top in totals(old.calls, "type")[:_MOST_TYPES]
        for name in names
    ]
    return [
        compare(first, second)
        for first, second in pairs
        if first and second and (any(first.samples) or any(second.samples))
    ]
