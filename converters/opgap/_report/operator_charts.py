"""The report's charts of operators: their totals, their time in each run, and their core metrics."""

from collections.abc import Iterator

import numpy as np

from opgap._analysis.layer_totals import scope_groups
from opgap._analysis.operators import grouped, metric_means, only_compute, totals
from opgap._model.frames import has_values
from opgap._model.vocabulary import PIPE_TITLES, counted
from opgap._report import figures
from opgap._report.figures import MOST_RUNS, Bar, Chart, figure, label, numbers, run_axis
from opgap._report.subject import Subject

_TOP = 12
_HEAT_ROWS = 25


def operators(subject: Subject) -> Iterator[Chart]:
    groupings = ["type", "operator", "engine", "scope"]
    if not has_values(subject.operators["op_type"]):  # each name would stand for its type
        groupings.remove("type")
    for by in groupings:
        table = only_compute(subject.operators) if by == "engine" else subject.operators
        whole = max(int(table["dur_ns"].sum()), 1)
        ranked = scope_groups(table, subject.scopes, None) if by == "scope" else grouped(table, by)
        if not ranked or (len(ranked) < 2 and by != groupings[0]):
            continue
        top = ranked[:_TOP]
        bars = [Bar(one.name, one.total_ns, counted(one.count, "call")) for one in top]
        title = f"By {by}: the top {len(top)} of {len(ranked):,}" if len(top) < len(ranked) else f"By {by}"
        axis = "Total time" if subject.device.work_recorded else "Total time on the host"
        yield Chart(title, figures.ranked_bars(bars, whole, axis), half=True)


def heat_map(subject: Subject) -> Iterator[Chart]:
    if len(subject.runs) < 2 or subject.operators["name"].n_unique() < 2:
        return
    # Half the rows go to the operators that vary most, which need not be the largest.
    names = [one.name for one in totals(subject.operators, "name")[:2000]]
    names = names[: max(_HEAT_ROWS, 4_000_000 // len(subject.runs))]
    times = subject.by_run(names)
    excess = times - np.median(times, axis=1, keepdims=True)
    varying = np.argsort(-excess.max(axis=1), kind="stable")[: _HEAT_ROWS // 2]
    rows = sorted(list(dict.fromkeys([*varying.tolist(), *range(len(names))]))[:_HEAT_ROWS])
    firsts = figures.bins(len(subject.runs), MOST_RUNS)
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
    remark = ""
    operator_count = subject.operators["name"].n_unique()
    if len(rows) < operator_count:
        remark = f"{len(rows)} of {operator_count:,} operators: the largest, and those that varied most."
    yield Chart(
        "Time over each operator's own median",
        figure([data], "Run", "", 90 + 19 * max(len(rows), 7), xaxis=run_axis(run) | {"showgrid": False}, yaxis=axis),
        remark,
    )


def core_metrics(subject: Subject) -> Iterator[Chart]:
    kernels = subject.operators.filter(kind="compute")
    titles = next(one.metric_titles for one in subject.trace.sources if one.label == subject.device.source)
    pipes = [pipe for pipe in PIPE_TITLES if pipe in titles]
    if not pipes or not kernels.height:
        return
    means = metric_means(subject.trace, kernels, "type").fill_null(0)
    top = means.sort("dur_ns", "type", descending=True).head(_TOP)
    data = {
        "type": "heatmap",
        "z": numbers(100 * top.select(pipes).to_numpy()),
        "x": [f"{PIPE_TITLES[name]}<br>{label(titles[name])}" for name in pipes],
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
    title = "Pipe ratios by type"
    if top.height < means.height:
        title += f": the top {top.height} of {means.height:,}"
    yield Chart(
        title,
        figure(
            [data], "Pipe", "Type (share of kernel time)", 120 + 26 * top.height, xaxis={"showgrid": False}, yaxis=rows
        ),
    )
