"""The model's graph, coloured by time: flat, in 3D with a tour of its hot spots, and as a surface over runs."""

import math
from collections.abc import Iterator

import numpy as np

from opgap._model import units
from opgap._model.text import printable
from opgap._report import figures
from opgap._report.figures import Chart, Figure, figure, label, numbers
from opgap._report.graph_layout import Edge, edges_among, place
from opgap._report.graph_times import TimedGraph
from opgap._report.subject import Subject

_MOST_NODES = 5000
_MOST_EDGES = 15_000
_NEAR = 7  # a longer edge is drawn faintly
_STOPS = 5
_SURFACE_NODES, _SURFACE_RUNS = 60, 80
_ASPECT = {"x": 2.3, "y": 1.3, "z": 0.45}
_FROM, _BELOW = np.array([0.2, -0.8, 0.3]), np.array([0, 0, 0.2])  # a hot spot is seen from there, with its foot

Point = tuple[float, float, float]


class _Drawing:
    def __init__(self, graph: TimedGraph, per_run: bool) -> None:
        self.graph = graph
        self.ranked = sorted(range(len(graph.nodes)), key=lambda index: -graph.times[index])
        self.kept = sorted(self.ranked[:_MOST_NODES])
        self.edges = edges_among(graph.nodes, self.kept)[:_MOST_EDGES]
        unit, self.per = figures.time_unit(max(graph.times))
        self.axis = f"Time {'in a steady run' if per_run else 'in all'} ({unit})"
        self.points: dict[int, Point] = {
            node: (x, y, graph.times[node] / self.per) for node, (x, y) in place(self.kept, self.edges).items()
        }
        self.timed = [node for node in self.kept if graph.times[node]]
        self.untimed = [node for node in self.kept if not graph.times[node]]

    def describe(self, node: int) -> str:
        graph = self.graph
        if graph.times[node]:
            time = (
                f"{units.duration(graph.times[node])}, "
                f"{units.share(graph.times[node] * graph.mapped, sum(graph.times))} of operator time"
            )
        elif node in graph.fused_into:
            time = f"fused into {graph.nodes[graph.fused_into[node]].name[-60:]}"
        else:
            time = "no time of its own: fused, folded or not run"
        return f"{graph.nodes[node].name[-90:]} ({graph.nodes[node].op_type[:40]}): {time}"

    def coordinates(self, points: list[Point | None], axes: str) -> Figure:
        return {
            axis: [None if point is None else round(point[at], 3) for point in points] for at, axis in enumerate(axes)
        }

    def lines(self, edges: list[Edge], axes: str, colour: str) -> Figure:
        ends = [point for source, target in edges for point in (self.points[source], self.points[target], None)]
        return {
            **self.coordinates(ends, axes),
            "mode": "lines",
            "line": {"color": colour, "width": 1},
            "hoverinfo": "skip",
        }

    def traces(self, axes: str, scale: float) -> list[Figure]:
        def nodes(which: list[int], **marker: object) -> Figure:
            text = [label(self.describe(node), 220) for node in which]
            return {
                **self.coordinates([self.points[node] for node in which], axes),
                "mode": "markers",
                "marker": marker,
                "text": text,
                "hoverinfo": "text",
            }

        near = {edge: math.dist(self.points[edge[0]][:2], self.points[edge[1]][:2]) <= _NEAR for edge in self.edges}
        times = np.array([self.points[node][2] for node in self.timed])
        bar = {"title": {"text": self.axis, "side": "right"}, "thickness": 12, "outlinewidth": 0, "len": 0.8}
        sizes = numbers(scale * (7 + 11 * np.sqrt(times / times.max())))
        outline = {"color": figures.NEUTRAL, "width": 0.7}
        return [
            self.lines([edge for edge, short in near.items() if not short], axes, "#e9ecf2"),
            self.lines([edge for edge, short in near.items() if short], axes, "#8792a5"),
            nodes(self.untimed, size=4 * scale, color="#b9c0cc"),
            nodes(
                self.timed,
                size=sizes,
                color=numbers(times),
                cmin=0,
                colorscale=figures.HEAT,
                colorbar=bar,
                opacity=1,
                line=outline,
            ),
        ]


def graph_charts(subject: Subject, graph: TimedGraph) -> Iterator[Chart]:
    drawing = _Drawing(graph, bool(subject.runs))
    remark = (
        f"{100 * graph.mapped:.1f}% of operator time is mapped to the graph's {len(graph.nodes):,} nodes; "
        f"{100 * (1 - graph.mapped):.1f}% is unmapped"
    )
    remark += f", led by {', '.join(printable(name[-50:]) for name in graph.unmapped[:3])}." if graph.unmapped else "."
    if graph.mapped < 0.5:
        remark += " Is this the model that was profiled?"
    if len(drawing.kept) < len(graph.nodes):
        remark += f" The {_MOST_NODES:,} that take longest are drawn."
    scale = min(1, max(0.4, math.sqrt(500 / len(drawing.kept))))
    depth = -min(y for _, y, _ in drawing.points.values())
    hidden = {"visible": False}
    flat = figure(
        drawing.traces("xy", scale),
        "",
        "",
        int(min(max(18 * depth + 120, 260), 720)),
        showlegend=False,
        xaxis=hidden,
        yaxis=hidden,
        hovermode="closest",
    )
    yield Chart(
        "The graph, from the top left, to and fro", flat, f"{remark} Small grey nodes have no time of their own."
    )
    yield Chart("In 3D: a node's height is its time", _in_3d(drawing, scale))
    if len(subject.runs) > 1 and len(drawing.timed) > 1:
        yield Chart(
            "The timing surface: the longest nodes, in the graph's order, over the runs", _surface(subject, drawing)
        )


def _scene(x: Figure, y: Figure, z: Figure, eye: tuple[float, float, float]) -> Figure:
    plain = {"gridcolor": figures.GRID, "showspikes": False, "zeroline": False}
    camera = {"eye": dict(zip("xyz", eye, strict=True)), "center": {"x": 0, "y": 0, "z": -0.15}}
    return {
        "xaxis": plain | x,
        "yaxis": plain | y,
        "zaxis": plain | z,
        "aspectmode": "manual",
        "aspectratio": _ASPECT,
        "camera": camera,
    }


def _in_3d(drawing: _Drawing, scale: float) -> Figure:
    all_points = np.array(list(drawing.points.values()))
    low, high = all_points.min(axis=0) - [1, 1, 0], all_points.max(axis=0) * [1, 1, 1.05] + [1, 1, 0]
    low[2] = 0
    stems = [point for node in drawing.timed for point in (drawing.points[node], (*drawing.points[node][:2], 0), None)]
    data = [
        {
            **drawing.coordinates(stems, "xyz"),
            "mode": "lines",
            "line": {"color": "#d8c3dc", "width": 2},
            "hoverinfo": "skip",
        },
        *drawing.traces("xyz", 0.8 * scale),
    ]
    floor = [{"range": [low[at], high[at]], "title": {"text": ""}, "showticklabels": False} for at in (0, 1)]
    scene = _scene(floor[0], floor[1], {"range": [0, high[2]], "title": {"text": drawing.axis}}, (0.45, -1.65, 0.8))
    stops = []
    for rank, node in enumerate((node for node in drawing.ranked[:_STOPS] if drawing.graph.times[node]), 1):
        # The camera's coordinates are those of the scene's box, centred and scaled by its aspect.
        spot = ((np.array(drawing.points[node]) - low) / (high - low) - 0.5) * list(_ASPECT.values())
        camera = {
            name: dict(zip("xyz", numbers(point), strict=True))
            for name, point in (("center", spot - _BELOW), ("eye", spot + _FROM))
        }
        stops.append({"camera": camera, "caption": f"{rank}. {printable(drawing.describe(node))}"})
    solid = [{**trace, "type": "scatter3d"} for trace in data]
    return figure(solid, "", "", 520, showlegend=False, scene=scene) | {"stops": stops}


def _surface(subject: Subject, drawing: _Drawing) -> Figure:
    graph = drawing.graph
    nodes = sorted(node for node in drawing.ranked[:_SURFACE_NODES] if graph.times[node])
    names = [name for node in nodes for name in graph.operators[node]]
    times = np.add.reduceat(subject.by_run(names), np.cumsum([0, *(len(graph.operators[node]) for node in nodes[:-1])]))
    firsts = figures.bins(len(subject.runs), _SURFACE_RUNS)
    cells = np.maximum.reduceat(times, firsts, axis=1).T
    unit, per = figures.time_unit(cells.max())
    data = {
        "type": "surface",
        "z": numbers(cells, per),
        "x": list(range(1, len(nodes) + 1)),
        "y": [subject.runs[first].run for first in firsts],
        "text": [[label(graph.nodes[node].name, 50) for node in nodes]] * len(firsts),
        "hovertemplate": f"%{{text}}<br>run %{{y}}: %{{z}} {unit}<extra></extra>",
        "colorscale": figures.HEAT,
        "colorbar": {
            "title": {"text": f"Time ({unit})", "side": "right"},
            "thickness": 12,
            "outlinewidth": 0,
            "len": 0.8,
        },
    }
    axes = ({"title": {"text": text}} for text in ("Node, in the graph's order", "Run", f"Time ({unit})"))
    return figure([data], "", "", 480, scene=_scene(*axes, (1.0, -2.0, 1.0)))  # type: ignore[call-arg, arg-type]
