"""A summary in the terminal."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs
from rich.console import Console
from rich.text import Text

from opgap._model import codes, units
from opgap._model.summary import DeviceSummary, Finding, Generation, RunsSummary, SummaryData
from opgap._model.vocabulary import CAUSE_MEANINGS, KIND_OF_CAUSE, KIND_TITLES, counted
from opgap._report.grid import Grid, cut
from opgap._report.group_tables import host_grid
from opgap._report.tabular import asked_grids, side_by_side, usual_grids
from opgap._report.terminal import bar, line, show, show_grid, table, text
from opgap._writers.colours import KIND_COLOURS

_IN_FULL_DEVICES = 4  # more are only set side by side
_TOP = 5  # rows of each list, unless --top says otherwise
_RUNS_LISTED = 6
_MEANINGS_FROM_WIDTH = 100


def show_budgets(console: Console, summary: SummaryData) -> None:
    """What `convert`, `merge` and `run` print: the budgets, and the first thing to fix."""
    _budgets(console, summary)
    _unprofiled_latency(console, summary)
    if summary.findings:
        line(console, "First finding", "bold")
        _finding(console, summary, 1)
    _name_findings(console, "Other findings", summary.findings[1:])


def _budgets(console: Console, summary: SummaryData) -> None:
    _overview(console, summary)
    for device in summary.devices if len(summary.devices) <= _IN_FULL_DEVICES else []:
        _budget(console, summary, device)
        line(console)


def _unprofiled_latency(console: Console, summary: SummaryData) -> None:
    """Only a recording has one, and other output sends people to `opgap record` for it."""
    if len(summary.sources) == 1 and summary.devices and summary.devices[0].runs.unprofiled_p50_ns:
        line(console, _latency_sentence(summary.devices[0].runs))
        line(console)


def _latency_sentence(runs: RunsSummary) -> str:
    figures = [f"{units.tilde(runs.estimated)}{units.duration(time)} ({title})" for title, time in runs.figures()]
    return f"Latency: {'; '.join(figures)}."


def _name_findings(console: Console, title: str, findings: Sequence[Finding]) -> None:
    if findings:
        line(console, f"{title}: {', '.join(dict.fromkeys(f.id for f in findings))}. `opgap summary` explains them.")


def show_summary(console: Console, summary: SummaryData, top: int | None = None) -> None:
    """What --by and --op ask for comes first, and whole unless `top` cuts it."""
    if any(device.groups is not None or device.operator for device in summary.devices):
        _asked(console, summary, top)
        _budgets(console, summary)
        _name_findings(console, "Findings", summary.findings)
        return
    top = top or _TOP
    _overview(console, summary)
    if len(summary.devices) <= _IN_FULL_DEVICES:
        for device in summary.devices:
            _budget(console, summary, device)
            _host_time(console, device, top)
            _runs(console, device, top)
            for grid in usual_grids(device, top):
                show_grid(console, grid)
            line(console)
        _remarks(console, summary, top)
    _findings(console, summary, top)


def _asked(console: Console, summary: SummaryData, top: int | None) -> None:
    for device in summary.devices:
        grids = [grid for grid in asked_grids(device, top) if grid.rows]
        if grids or device.groups is not None:
            line(console, device.name, "bold")
            for grid in grids:
                show_grid(console, grid)
            if device.grouped_by == "host" and device.executor:
                _executor(console, device)
            elif not grids:
                line(console, f"It has nothing to list by {device.grouped_by}.", indent=2)
            line(console)


def _remarks(console: Console, summary: SummaryData, top: int) -> None:
    messages = []
    for one in summary.diagnostics:
        if one.severity == "info" and one.code != codes.PROFILER_SHARE.name:
            is_named = len(summary.sources) > 1 and one.source
            messages.append(f"{one.source}: {one.message}" if is_named else one.message)
    if not messages:
        return
    messages = list(dict.fromkeys(messages))
    line(console, "Left out or repaired", "bold")
    for message in messages[:top]:
        line(console, message, "dim", 2)
    if len(messages) > top:
        line(console, f"--top or --json shows {len(messages) - top} more.", "dim", 2)
    line(console)


def _executor(console: Console, device: DeviceSummary) -> None:
    if device.executor:
        before, inside, after = map(units.duration, structs.astuple(device.executor))
        sentence = f"In its runs, the host took {before} before the executor, {inside} in it and {after} after it."
        line(console, sentence, indent=2)


def _host_time(console: Console, device: DeviceSummary, top: int) -> None:
    _executor(console, device)
    whole = sum(device.activities_ns.values())
    if device.activities_ns.keys() <= {"unknown"}:
        return  # the profile has no host calls
    shares = [
        f"{activity} {units.share(time, whole)}"
        for activity, time in device.activities_ns.items()
        if time >= whole / 200
    ]
    grid = host_grid(device, device.host_calls, top)
    show_grid(console, replace(grid, title=f"Host time, {units.duration(whole)}: {', '.join(shares)}"))
    line(console)


def _overview(console: Console, summary: SummaryData) -> None:
    for note in dict.fromkeys(note for source in summary.sources for note in source.notes):
        line(console, f"Note: {note}")
    if len(summary.devices) > 1:
        show_grid(console, side_by_side(summary))
        line(console)
    for part in (summary.alignment, summary.collectives):
        if part:
            line(console, part.message)
            line(console)


def _budget(console: Console, summary: SummaryData, device: DeviceSummary) -> None:
    runs = device.runs
    details = [f"window {units.duration(device.window_ns)}"]
    if runs.count:
        details.append(units.tilde(runs.estimated) + counted(runs.count, "run"))
    if device.means:
        details.append("mean times")
    line(
        console,
        Text.assemble(text(device.name, "bold"), text(f"  {device.source} ({device.format}): {', '.join(details)}")),
    )
    grid = table("left", "right", "right", "left")
    grid.columns[0].no_wrap = True
    for kind, time in device.budget_ns.items():
        if time or kind in ("compute", "host_overhead", "idle"):
            amount = device.mark(kind) + units.duration(time), units.share(time, device.window_ns)
            grid.add_row(
                KIND_TITLES[kind], *map(text, amount), bar(console, time / max(device.window_ns, 1), KIND_COLOURS[kind])
            )
        for cause, part in device.causes_ns.items():
            if KIND_OF_CAUSE[cause] == kind:
                meaning = CAUSE_MEANINGS[cause] if console.width >= _MEANINGS_FROM_WIDTH else ""
                cells = (
                    f"  {cause}",
                    device.mark(cause) + units.duration(part),
                    units.share(part, device.window_ns),
                    meaning,
                )
                grid.add_row(*map(text, cells), style="dim")
    show(console, grid)
    remarks = []
    if device.estimated_ns:
        guessed = units.share(device.estimated_ns, device.window_ns)
        if guessed == "0.0%":
            guessed = "under 0.1%"
        remarks.append(f"~ marks an estimate: {guessed} of the window has one.")
    if {"profiler", "dispatch"} <= device.causes_ns.keys():
        remarks += [d.message for d in summary.diagnostics if (d.code, d.source) == ("profiler_share", device.source)]
    if device.outside_ns:
        remarks.append(
            f"Outside the window, the host took {units.duration(device.outside_ns)} (loading, set-up and the like)."
        )
    for remark in remarks:
        line(console, remark, indent=2)


def free_sentence(device: DeviceSummary) -> str | None:
    """Ascend's Free, for an accelerator that has any."""
    kernels = device.budget_ns["compute"] + device.budget_ns["communication"]
    if not device.free_ns or not kernels or device.is_host:
        return None
    free = units.share(device.free_ns, device.free_ns + kernels)
    state = "are free of compute and communication"
    if device.budget_ns["unobserved"]:
        state = "have no recorded compute or communication"
    return f"From the first kernel to the last, {units.duration(device.free_ns)} ({free}) {state}."


def _runs(console: Console, device: DeviceSummary, top: int) -> None:
    runs = device.runs
    free = free_sentence(device)
    if free:
        line(console, free, indent=2)
    if device.overlapped_communication_ns:
        overlapped = units.duration(device.overlapped_communication_ns)
        line(console, f"Another {overlapped} of communication is overlapped with compute.", indent=2)
    if runs.generation:
        _generation(console, runs.generation)
    if len(device.models) > 1:
        _models(console, device, top)
    if len(runs.classes) > 1:
        _classes(console, device, top)
        return
    mark = units.tilde(runs.estimated)
    if not runs.figures():
        return
    line(console, _latency_sentence(runs), indent=2)
    if runs.concurrent:
        line(console, "Runs overlap, so each is accounted on its own thread.", indent=2)
    listed, title = [run for run in runs.each if not run.empty], "Runs"
    if len(listed) < 2:
        return
    if len(listed) > _RUNS_LISTED:
        by_time = sorted(listed[1:], key=lambda run: run.dur_ns)
        listed = sorted([listed[0], by_time[0], by_time[len(by_time) // 2], *by_time[-3:]], key=lambda run: run.run)
        title = "Runs: the first, the fastest, the median and the three slowest"
    kinds = [kind for kind in device.budget_ns if any(run.budget_ns[kind] for run in listed)]
    lags = any(run.host_ns not in (None, run.dur_ns) for run in listed)
    header = ["Run", "Latency", *(["On the host"] if lags else []), *(KIND_TITLES[kind] for kind in kinds)]
    rows = [
        [
            str(run.run),
            mark + units.duration(run.dur_ns),
            *([units.duration(run.host_ns or 0)] if lags else []),
            *_shares(device, run.budget_ns, kinds),
        ]
        for run in listed
    ]
    show_grid(console, Grid(title, header, rows, range(len(header))))


def _shares(device: DeviceSummary, budget: dict[str, int], kinds: list[str]) -> list[str]:
    whole = sum(budget.values())
    if not whole:
        return ["-"] * len(kinds)
    return [device.mark(kind) + units.share(budget[kind], whole) for kind in kinds]


def _models(console: Console, device: DeviceSummary, top: int) -> None:
    """Runs may overlap, so a share is of the runs' summed time and not of the window."""
    whole = sum(model.total_ns for model in device.models)
    rows = [
        [model.name, f"{model.count:,}", units.duration(model.total_ns), units.share(model.total_ns, whole)]
        for model in device.models
    ]
    show_grid(console, cut(Grid("Models", ["Model", "Runs", "Total", "Share of run time"], rows, range(1, 4)), top))


def _classes(console: Console, device: DeviceSummary, top: int) -> None:
    """Runs that do different work have no latency in common."""
    classes, mark = device.runs.classes, units.tilde(device.runs.estimated)
    kinds = [kind for kind in device.budget_ns if any(one.budget_ns[kind] for one in classes)]
    rows = [
        [
            one.name,
            f"{one.count:,}",
            *(mark + units.duration(time) for time in (one.p50_ns, one.p99_ns)),
            *_shares(device, one.budget_ns, kinds),
        ]
        for one in classes
    ]
    header = ["Class", "Runs", "p50", "p99", *(KIND_TITLES[kind] for kind in kinds)]
    show_grid(console, cut(Grid("Classes of runs", header, rows, range(1, len(header))), top))


def _generation(console: Console, generation: Generation) -> None:
    sentence = (
        f"A token takes {units.duration(generation.token_ns)}, {units.duration(generation.token_host_ns)} of it "
        f"between runs: {generation.tokens_per_second:,.1f} tokens a second (medians)."
    )
    if generation.first_token_ns is not None:
        sentence = f"The first token takes {units.duration(generation.first_token_ns)}. {sentence}"
    line(console, sentence, indent=2)


def _findings(console: Console, summary: SummaryData, top: int) -> None:
    if not summary.findings:
        blind = any(2 * device.budget_ns["unobserved"] > device.window_ns for device in summary.devices)
        line(console, "No findings" + (", but most of a device's time is unobserved." if blind else "."), "bold")
        return
    line(console, "Findings", "bold")
    for place in range(1, len(summary.findings[:top]) + 1):
        _finding(console, summary, place)
    more = len(summary.findings[top:])
    if more:
        line(console, f"--top or --json shows {more} more.", "dim", 2)


def _finding(console: Console, summary: SummaryData, place: int) -> None:
    finding = summary.findings[place - 1]
    device = f" on {finding.device}" if len(summary.devices) > 1 else ""
    stake = f"{device}: up to {units.tilde(finding.estimated)}{units.duration(finding.saving_ns)} to save"
    where = f"; look at {units.time_range(finding.start_ns, finding.end_ns)}"
    line(console, Text.assemble(f"{place}. ", text(finding.id, "bold"), text(stake), text(where, "dim")), indent=2)
    line(console, finding.message, indent=5)
    line(console, finding.advice, "cyan", 5)
