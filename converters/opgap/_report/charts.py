"""The report's charts of budgets, runs, operators, memory and core metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from opgap._analysis.findings.latency import slow_runs
from opgap._analysis.operators import grouped, totals
from opgap._model.colours import KIND_COLOURS
from opgap._model.columns import groups
from opgap._model.comparison import DiffData
from opgap._model.intervals import Ints, ints
from opgap._model.summary import DeviceSummary, RunSummary, SummaryData
from opgap._model.trace import Trace, argument
from opgap._model.vocabulary import BUDGET, KIND_TITLES, Kind
from opgap._report import figures
from opgap._report.figures import Chart, Figure, figure, label, numbers

_MOST_RUNS = 300
_MOST_POINTS = 1500
_TOP = 12
_HEAT_ROWS = 25
_PIPES = {"mac_ratio": "matrix", "vec_ratio": "vector", "scalar_ratio": "scalar", "mte1_ratio": "L1 to L0"}
_PIPES |= {"mte2_ratio": "memory in", "mte3_ratio": "memory out", "fixpipe_ratio": "results out"}


@dataclass
class Subject:
    """One device, as the charts need it."""

    trace: Trace
    device: DeviceSummary
    operators: pl.DataFrame
    capacity: int | None

    @cached_property
    def runs(self) -> list[RunSummary]:
        """Those that have a budget."""
        return [run for run in self.device.runs.each if any(run.budget_ns.values())]

    def by_run(self, names: list[str]) -> Ints:
        """A row for each name, and a column for each run."""
        rows = pl.DataFrame({"name": pl.Series(names, dtype=self.operators["name"].dtype)}).with_row_index("row")
        columns = pl.DataFrame({"run": pl.Series([run.run for run in self.runs], dtype=pl.Int32)}).with_row_index(
            "column"
        )
        cells = (
            self.operators.join(rows, on="name")
            .join(columns, on="run")
            .group_by("row", "column")
            .agg(pl.col("dur_ns").sum())
        )
        matrix = np.zeros((len(names), len(self.runs)), np.int64)
        matrix[cells["row"].to_numpy(), cells["column"].to_numpy()] = cells["dur_ns"].to_numpy()
        return matrix


def _stacked(rows: list[str], values: dict[Kind, list[float]], x: str) -> Figure:
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": KIND_TITLES[kind],
            "x": own,
            "y": list(range(len(rows))),
            "marker": {"color": KIND_COLOURS[kind]},
            "hoverinfo": "x+name",
        }
        for kind, own in values.items()
        if any(own)
    ]
    return figure(
        data,
        x,
        "",
        110 + (34 if len(rows) < 9 else 17) * len(rows),
        barmode="stack",
        showlegend=True,
        yaxis=figures.named_rows(rows),
    )


def devices(summary: SummaryData) -> Figure:
    shares = {
        kind: numbers([100 * d.budget_ns[kind] / max(d.window_ns, 1) for d in summary.devices]) for kind in BUDGET
    }
    return _stacked([device.name for device in summary.devices], shares, "Share of the window (%)")


def change(diff: DiffData) -> Figure:
    shown = diff.devices[:4]
    unit, per = figures.time_unit(max(max(c.before, c.after) for device in shown for c in device.budget))
    rows = [
        f"{name}, {side}" for device in shown for name, side in ((device.before, "before"), (device.after, "after"))
    ]
    values = {
        kind: numbers([t for d in shown for t in (d.budget[at].before, d.budget[at].after)], per)
        for at, kind in enumerate(BUDGET)
    }
    return _stacked(rows, values, f"Time for each {shown[0].basis} ({unit})")


def _run_axis(numbers: list[int]) -> Figure:
    return {"dtick": 1} if len(numbers) <= 25 else {}


def latency(subject: Subject) -> Iterator[Chart]:
    each = subject.device.runs.each
    if len(each) < 2:
        return
    times, run = ints([one.dur_ns for one in each]), ints([one.run for one in each])
    steady = np.array([one.steady for one in each])
    slow = slow_runs(times, steady & np.array([any(one.budget_ns.values()) for one in each]))
    unit, per = figures.time_unit(times.max())
    # Of many runs, each group's slowest is kept: the drops are what this chart is for.
    kept = np.array(
        [
            part[times[part].argmax()]
            for part in np.split(np.arange(len(each)), figures.bins(len(each), _MOST_POINTS)[1:])
        ]
    )

    def points(at: Ints, name: str, mode: str, **marker: object) -> Figure:
        hover = f"run %{{x}}: %{{y}} {unit}<extra></extra>"
        return {
            "x": run[at].tolist(),
            "y": numbers(times[at], per),
            "name": name,
            "mode": mode,
            "marker": marker,
            "line": {"width": 1.5},
            "hovertemplate": hover,
        }

    data = [points(kept, "Latency", "lines+markers" if len(kept) < 200 else "lines", color=figures.NEUTRAL, size=5)]
    data += [points(kept[~steady[kept]], "Warm-up", "markers", color=figures.INK, size=11, symbol="circle-open")]
    data += [
        points(kept[slow[kept]], f"Drop ({slow.sum():,})", "markers", color=figures.ALARM, size=11, symbol="diamond")
    ]
    for name, value, dash in (
        ("Steady p50", subject.device.runs.p50_ns, "dot"),
        ("Unprofiled p50", subject.device.runs.unprofiled_p50_ns, "dash"),
    ):
        if value:
            line = {"dash": dash, "width": 1, "color": figures.INK}
            data.append(
                {
                    "x": run[[0, -1]].tolist(),
                    "y": numbers([value] * 2, per),
                    "name": name,
                    "mode": "lines",
                    "line": line,
                }
            )
    remark = "The slowest of each group of neighbouring runs." if len(kept) < len(each) else ""
    yield Chart(
        "Latency",
        figure(
            [d for d in data if d["x"]],
            "Run",
            f"Latency ({unit})",
            xaxis=_run_axis(run.tolist()),
            yaxis={"rangemode": "tozero"},
        ),
        remark,
    )


def run_budgets(subject: Subject) -> Iterator[Chart]:
    if len(subject.runs) < 2:
        return
    firsts = figures.bins(len(subject.runs), _MOST_RUNS)
    times = figures.bin_means(ints([list(run.budget_ns.values()) for run in subject.runs]).T, firsts)
    unit, per = figures.time_unit(times.sum(axis=0).max())
    run = [subject.runs[first].run for first in firsts]
    data = [
        {
            "type": "bar",
            "name": subject.device.mark(kind) + KIND_TITLES[kind],
            "x": run,
            "y": numbers(own, per),
            "marker": {"color": KIND_COLOURS[kind]},
        }
        for kind, own in zip(BUDGET, times, strict=True)
        if own.any()
    ]
    remark = "Each bar is the mean of neighbouring runs." if len(firsts) < len(subject.runs) else ""
    layout = {"barmode": "stack", "bargap": 0.2 if len(run) < 100 else 0.0, "showlegend": True, "xaxis": _run_axis(run)}
    yield Chart("Budget of each run", figure(data, "Run", f"Time ({unit})", **layout), remark)  # type: ignore[arg-type]


def operators(subject: Subject) -> Iterator[Chart]:
    whole = max(int(subject.operators["dur_ns"].sum()), 1)
    for by in ("type", "operator", "engine", "scope"):
        ranked = grouped(subject.operators, by)
        if not ranked or (len(ranked) < 2 and by != "type"):
            continue
        top = ranked[:_TOP]
        unit, per = figures.time_unit(top[0].total_ns)
        bars = {
            "type": "bar",
            "orientation": "h",
            "x": numbers([one.total_ns for one in top], per),
            "y": list(range(len(top))),
            "text": [f"{100 * one.total_ns / whole:.1f}%" for one in top],
            "hovertext": [f"{label(one.name, 160)}<br>{one.count:,} calls" for one in top],
            "hoverinfo": "text",
            "marker": {"color": figures.NEUTRAL},
        }
        title = f"By {by}: the top {len(top)} of {len(ranked):,}" if len(top) < len(ranked) else f"By {by}"
        axis = f"Total time ({unit})" if subject.device.work_recorded else f"Total time on the host ({unit})"
        yield Chart(
            title,
            figure([bars], axis, "", 80 + 22 * len(top), yaxis=figures.named_rows([one.name for one in top])),
            half=True,
        )


def heat_map(subject: Subject) -> Iterator[Chart]:
    if len(subject.runs) < 2 or not subject.operators.height:
        return
    # Half the rows go to the operators that vary most, which need not be the largest.
    names = [one.name for one in totals(subject.operators, "name")[:2000]]
    names = names[: max(_HEAT_ROWS, 4_000_000 // len(subject.runs))]
    times = subject.by_run(names)
    excess = times - np.median(times, axis=1, keepdims=True)
    varying = np.argsort(-excess.max(axis=1), kind="stable")[: _HEAT_ROWS // 2]
    rows = sorted(list(dict.fromkeys([*varying.tolist(), *range(len(names))]))[:_HEAT_ROWS])
    firsts = figures.bins(len(subject.runs), _MOST_RUNS)
    cells = np.maximum.reduceat(np.maximum(excess[rows], 0), firsts, axis=1)
    unit, per = figures.time_unit(cells.max())
    run = [subject.runs[first].run for first in firsts]
    data = {
        "type": "heatmap",
        "z": numbers(cells, per),
        "x": run,
        "y": list(range(len(rows))),
        "zmin": 0,
        "colorscale": figures.HEAT,
        "colorbar": {
            "title": {"text": f"Over its median ({unit})", "side": "right"},
            "thickness": 12,
            "outlinewidth": 0,
        },
        "xgap": int(len(run) < 100),
        "ygap": 1,
        "hovertemplate": f"run %{{x}}: +%{{z}} {unit}<extra></extra>",
    }
    axis = figures.named_rows([names[row] for row in rows])
    yield Chart(
        "Time over each operator's own median",
        figure([data], "Run", "", 90 + 19 * len(rows), xaxis=_run_axis(run) | {"showgrid": False}, yaxis=axis),
    )


def memory(subject: Subject) -> Iterator[Chart]:
    samples = subject.trace.counters.filter(device=subject.device.name, unit="bytes").sort("start_ns")
    series = sorted(
        ((name, samples[rows]) for (name,), rows in groups(samples, "name")),
        key=lambda one: -one[1]["value"].to_numpy().max(),
    )
    if not series:
        return
    end = max(subject.device.start_ns + subject.device.window_ns, samples["start_ns"][-1])
    unit, per = figures.time_unit(end)
    data = []
    for (name, own), colour in zip(
        series, (figures.INK, "#8d93d1", figures.ALARM, "#2b9aa0", "#9aa5b5", "#7a5c3e"), strict=False
    ):
        firsts = figures.bins(own.height, _MOST_POINTS)
        peaks = np.maximum.reduceat(own["value"].to_numpy(), firsts)
        x, y = np.append(own["start_ns"].to_numpy()[firsts], end), np.append(peaks, own["value"][-1])
        data.append(
            {
                "x": numbers(x, per),
                "y": numbers(y, 2**20),
                "name": label(name),
                "mode": "lines",
                "line": {"shape": "hv", "width": 1.5, "color": colour},
            }
        )
    if subject.capacity:
        line = {"dash": "dash", "width": 1, "color": figures.INK}
        data.append(
            {
                "x": [data[0]["x"][0], end / per],
                "y": [subject.capacity / 2**20] * 2,
                "name": "Capacity",
                "mode": "lines",
                "line": line,
            }
        )
    remark = f"The 6 highest of {len(series)} series." if len(series) > 6 else ""
    yield Chart(
        "Memory in use",
        figure(
            data,
            f"Trace time ({unit})",
            "Memory (MB)",
            showlegend=True,
            yaxis={"rangemode": "tozero", "tickformat": ",~f"},
        ),
        remark,
    )


def core_metrics(subject: Subject) -> Iterator[Chart]:
    kernels = subject.operators.filter(kind="compute")
    found = {name: argument(subject.trace, name, kernels["id"].to_numpy()) for name in _PIPES} if kernels.height else {}
    pipes = {name: column for name, column in found.items() if column is not None and column.dtype.is_numeric()}
    if not pipes:
        return
    time = pl.col("dur_ns")
    means = (
        kernels.with_columns(**pipes)
        .group_by("type")
        .agg(time.sum(), *((pl.col(n).fill_null(0) * time).sum() / time.sum().clip(1) for n in pipes))
    )
    top = means.sort("dur_ns", "type", descending=True).head(_TOP)
    data = {
        "type": "heatmap",
        "z": numbers(100 * top.select(list(pipes)).to_numpy()),
        "x": [f"{_PIPES[name]}<br>{name}" for name in pipes],
        "y": list(range(top.height)),
        "zmin": 0,
        "zmax": 100,
        "colorscale": figures.HEAT,
        "colorbar": {"title": {"text": "Share of cycles (%)", "side": "right"}, "thickness": 12, "outlinewidth": 0},
        "texttemplate": "%{z:.0f}%",
        "hoverinfo": "skip",
        "xgap": 2,
        "ygap": 2,
    }
    whole = max(int(kernels["dur_ns"].sum()), 1)
    rows = figures.named_rows(
        [f"{name} ({100 * own / whole:.0f}%)" for name, own in top.select("type", "dur_ns").iter_rows()]
    )
    yield Chart(
        "Pipe ratios of the top operator types",
        figure(
            [data], "Pipe", "Type (share of kernel time)", 120 + 26 * top.height, xaxis={"showgrid": False}, yaxis=rows
        ),
    )
