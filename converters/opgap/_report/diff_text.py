"""A diff as tables, and those in the terminal."""

from rich.console import Console

from opgap._model import units
from opgap._model.comparison import Change, DeviceDiff, DiffData, Outcome
from opgap._model.vocabulary import KIND_TITLES
from opgap._report.tabular import Grid, number
from opgap._report.terminal import line, show_grid

_LISTED = 10
_HEADER = ["Before", "After", "Change", "Verdict"]


def amount(change: Change, value: float) -> str:
    shown = (
        units.duration(value * units.NS_PER[change.unit])
        if change.unit in units.NS_PER
        else f"{number(value)} {change.unit}".strip()
    )
    return units.tilde(change.estimated) + shown


def percent(change: Change) -> str:
    return "new" if change.change is None else f"{100 * change.change:+,.1f}%"


def verdict(change: Change) -> str:
    if change.before == change.after:
        return "same"
    if change.within_noise is None:
        return f"{change.verdict} (noise unknown)"
    return "within noise" if change.within_noise else change.verdict


def headline(diff: DiffData) -> str:
    top = diff.headline
    what = top.metric.replace("_", " ") if top.metric != "time" else KIND_TITLES[top.subject].lower()
    if diff.benchmarks or top.unit == "" or len(diff.devices) > 1:
        what = f"at worst, {what} of {top.subject}"
    elif top.subject == "unprofiled":
        what = f"unprofiled {what}"
    return (
        f"{what[0].upper()}{what[1:]}: {amount(top, top.before)} to {amount(top, top.after)}, {percent(top)}, "
        f"{verdict(top)}."
    )


def _grid(title: str, first: str, named: list[tuple[str, Change]]) -> Grid:
    rows = [[name, amount(c, c.before), amount(c, c.after), percent(c), verdict(c)] for name, c in named]
    return Grid(title, [first, *_HEADER], rows, range(1, 4))


def _device_grids(device: DeviceDiff) -> list[Grid]:
    unprofiled = device.latency and device.latency.subject == "unprofiled"
    whole = {
        "Latency, unprofiled" if unprofiled else "Latency": device.latency,
        "One call of each operator": device.kernel_time,
        "Time for each sample": device.time_per_sample,
        "Throughput": device.throughput,
    }
    totals = [(name, change) for name, change in whole.items() if change]
    totals += [(KIND_TITLES[change.subject], change) for change in device.budget if change.before or change.after]
    name = device.before if device.before == device.after else f"{device.before} against {device.after}"
    basis = (
        f"for each steady run ({device.runs[0]:,} before, {device.runs[1]:,} after)"
        if device.latency
        else "for each kernel call"
    )
    operators = device.operators
    by_name, by_type = (
        " and ".join(f"{100 * part:.0f}%" for part in shares) for shares in (operators.by_name, operators.by_type)
    )
    matched = f"Operators: {by_name} of their time before and after matched by name"
    if any(operators.by_type):
        matched += f", {by_type} by type"
    changed = sorted(operators.changed, key=lambda change: change.verdict == "same")[:_LISTED]
    unmatched = [
        [one.name, one.op_type, units.duration(one.time_ns), word]
        for word, side in (("gone", operators.gone), ("added", operators.added))
        for one in side[: _LISTED // 2]
    ]
    metrics = [(f"{c.subject} {c.metric}", c) for c in device.metrics if c.verdict != "same"][: 2 * _LISTED]
    return [
        _grid(f"{name}, {basis}", "", totals),
        _grid(matched, "Operator", [(change.subject, change) for change in changed]),
        Grid(
            f"Operators gone ({len(operators.gone)}) and added ({len(operators.added)})",
            ["Operator", "Type", "Time", ""],
            unmatched,
            range(2, 3),
        ),
        _grid("Metrics that changed", "Metric", metrics),
        Grid(
            "Findings (a real saving is that of all changes together)",
            ["Finding", "Status", "Predicted saving", "Real saving"],
            list(map(_outcome, device.findings)),
            range(2, 4),
        ),
    ]


def _outcome(outcome: Outcome) -> list[str]:
    predicted, real = outcome.predicted_saving_ns, outcome.real_saving_ns
    promised = "-" if predicted is None else f"up to {units.duration(predicted)}"
    saved = "-"
    if real is not None and outcome.status == "resolved":
        saved = units.duration(real) if real > 0 else "none"
    return [f"{outcome.id} {outcome.subject}".strip(), outcome.status, promised, saved]


def diff_grids(diff: DiffData) -> list[Grid]:
    models = [
        _grid(
            f"{len(diff.benchmarks)} shared, on {diff.headline.metric}",
            "Benchmark",
            [(c.subject, c) for c in diff.benchmarks],
        )
    ]
    return [
        grid for grid in (*models, *(grid for device in diff.devices for grid in _device_grids(device))) if grid.rows
    ]


def show_diff(console: Console, diff: DiffData) -> None:
    for word, side in (("Before:", diff.before), ("After: ", diff.after)):
        line(console, " ".join((f"{word} {side.label} ({side.format})", *(f'"{note}"' for note in side.notes))))
    for grid in diff_grids(diff):
        show_grid(console, grid)
    line(console)
    for word, names in (("before", diff.only_before), ("after", diff.only_after)):
        if names:
            line(console, f"Only {word}: {', '.join(names)}")
    line(console, headline(diff), "bold")
