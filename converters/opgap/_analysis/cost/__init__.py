"""The FLOPs and bytes of each call of an operator, from its typed tensors. docs/roofline.md has the formulas."""

import re
from collections.abc import Mapping

import polars as pl
from msgspec import structs

from opgap._analysis.cost.formulas import NodeFacts, cost_of
from opgap._analysis.operators import signature_numbers, whole_calls
from opgap._model.columns import where
from opgap._model.distinct import distinct_rows
from opgap._model.metadata import GraphNode, Weight
from opgap._model.summary import OperatorTotal
from opgap._model.tensors import Signature
from opgap._model.trace import TEXT, Trace

_COLUMNS = {"flops": pl.Float64(), "bytes": pl.Float64(), "dtype": TEXT, "family": TEXT}
_PRODUCT = re.compile(r"matmul[^/]*$", re.IGNORECASE)


def call_costs(
    trace: Trace, operators: pl.DataFrame, graph: tuple[GraphNode, ...], model_weights: Mapping[str, tuple[Weight, ...]]
) -> pl.DataFrame:
    """`whole_calls`, with `signature`, `flops`, `bytes`, `dtype` and `family`. Each is null where unknown.

    Calls that do the same work share a number, `work`. The counts are floats, as their sum over a long trace
    passes the range of int64.
    """
    calls = whole_calls(operators)
    facts, of_name = _node_facts(graph, model_weights)
    calls = calls.with_columns(signature=signature_numbers(trace, calls), node=pl.lit(0, pl.Int32))
    if of_name:
        calls = calls.with_columns(node=pl.col("name").replace_strict(of_name, default=0, return_dtype=pl.Int32))
    distinct, which = distinct_rows(calls["type", "signature", "node"])
    rows = []
    for op_type, number, node in distinct.iter_rows():
        cost = cost_of(op_type, Signature() if number is None else trace.signatures[number], facts[node])
        rows.append((cost.flops, cost.bytes, cost.dtype, cost.family))
    costs = pl.DataFrame(rows, _COLUMNS, orient="row")
    # Two calls with one signature can still differ in cost, where a profile leaves their weights out.
    _, same_work = distinct_rows(distinct.drop("node").hstack(costs))
    return calls.drop("node").hstack(costs.with_columns(work=same_work)[pl.Series(which)])


def with_costs(totals: list[OperatorTotal], costs: pl.DataFrame) -> list[OperatorTotal]:
    """A sum over only some of a type's calls would pass for the whole, so it stays unknown."""
    sums = costs.group_by("type").agg(
        pl.when(pl.col(name).is_not_null().all()).then(pl.col(name).sum()).alias(name) for name in ("flops", "bytes")
    )
    of_type = {op_type: [None if one is None else round(one) for one in both] for op_type, *both in sums.iter_rows()}
    found = []
    for total in totals:
        flops, moved = of_type.get(total.op_type, (None, None))
        found.append(structs.replace(total, flops=flops, bytes=moved))
    return found


def coverage(costs: pl.DataFrame) -> float | None:
    """The share of compute time in calls whose FLOPs are known."""
    compute = where(costs["kind", "dur_ns", "flops"], pl.col("kind") == "compute")
    whole = int(compute["dur_ns"].sum())
    return round(int(compute["dur_ns"].filter(compute["flops"].is_not_null()).sum()) / whole, 4) if whole else None


def _node_facts(
    graph: tuple[GraphNode, ...], model_weights: Mapping[str, tuple[Weight, ...]]
) -> tuple[list[NodeFacts], dict[str, int]]:
    """The distinct facts, of which the first says nothing; and the position of each operator's."""
    each = {name: NodeFacts(weights) for name, weights in model_weights.items()}
    for node in graph:
        weights = node.weights or model_weights.get(node.name, ())
        each[node.name] = NodeFacts(weights, any(map(_PRODUCT.search, node.originals)))
    positions = {NodeFacts(): 0}
    of_name = {name: positions.setdefault(facts, len(positions)) for name, facts in each.items()}
    return list(positions), of_name
