"""What must hold for every trace, and short ways to ask about one."""

import json
from collections import Counter

import polars as pl

import opgap
from opgap._model.vocabulary import BUDGET, GAPS, KINDS, WORK

_SPAN = "category, name, ts, dur"
_LOSSES = (
    "select name, value from stats where value > 0 and (severity != 'info' or name glob '*skipped*' or name glob "
    "'*errors*')"
)


def _unescaped(cell):
    """Perfetto v52 leaves every JSON escape but that of a quote as written."""
    return json.loads('"' + cell.replace('"', '\\"') + '"') if isinstance(cell, str) and "\\" in cell else cell


def assert_round_trip(engine, trace, folder):
    """Every span and every arrow comes back from Perfetto's engine, from both timeline formats."""
    spans = trace.spans.select("kind", "name", "start_ns", "dur_ns").rows()
    arrows = Counter(spans[launch] + spans[work] for launch, work in trace.links.iter_rows())
    ends = ", ".join(f"{side}.{column}" for side in "ab" for column in _SPAN.split(", "))
    for name in ("out.pftrace", "out.json"):
        engine.load(opgap.save(trace, folder / name))

        def rows(sql, name=name):
            return Counter(tuple(map(_unescaped, row)) if name.endswith("json") else row for row in engine.query(sql))

        assert rows(f"select {_SPAN} from slice where category in {KINDS}") == Counter(spans), name
        assert (
            rows(f"select {ends} from flow join slice a on a.id = slice_out join slice b on b.id = slice_in") == arrows
        )
        assert engine.query("select count() from counter") == [(trace.counters.height,)], name
        assert engine.query(_LOSSES) == [], name


def assert_budget_is_whole(trace):
    """Work and gaps tile each window: no hole, and no gap over work or over another gap."""
    for device in opgap.summarize(trace)["devices"]:
        own = trace.spans.filter(pl.col("device") == device["name"], pl.col("kind").is_in(BUDGET), pl.col("dur_ns") > 0)
        reached, gap_until = device["start_ns"], 0
        for kind, start, dur in own.sort("start_ns").select("kind", "start_ns", "dur_ns").iter_rows():
            assert gap_until <= start <= reached
            if kind in GAPS:
                assert start == reached
                gap_until = start + dur
            reached = max(reached, start + dur)
        assert reached - device["start_ns"] == device["window_ns"] == sum(device["budget_ns"].values())
        assert sum(device["causes_ns"].values()) == sum(device["budget_ns"][kind] for kind in GAPS)


def assert_same(first, second):
    for table in ("spans", "links", "counters", "markers", "evidence"):
        assert getattr(first, table).equals(getattr(second, table)), table
    assert first.args.keys() == second.args.keys()
    assert all(frame.equals(second.args[name]) for name, frame in first.args.items())
    for facts in ("sources", "devices", "diagnostics", "alignment"):
        assert getattr(first, facts) == getattr(second, facts)


def device(trace, index=0, **keywords):
    return opgap.summarize(trace, **keywords)["devices"][index]


def budgets(trace):
    return [one["budget_ns"] for one in opgap.summarize(trace)["devices"]]


def codes(trace):
    return {diagnostic.code for diagnostic in trace.diagnostics}


def findings(trace, **keywords):
    """By id, in their order; the first of each."""
    found = {}
    for finding in opgap.summarize(trace, **keywords)["findings"]:
        found.setdefault(finding["id"], finding)
    return found


def work(trace, *columns):
    return (
        trace.spans.filter(pl.col("kind").is_in(WORK))
        .sort("start_ns")
        .select(columns or ("name", "start_ns", "dur_ns"))
        .rows()
    )


def gaps(trace, name=None):
    """(cause, start, end) of a device's gaps, with `~` before an estimate."""
    own = trace.spans.filter(pl.col("kind").is_in(GAPS), device=name or trace.devices[0].name).sort("start_ns")
    return [(title, start, start + dur) for title, start, dur in own.select("name", "start_ns", "dur_ns").iter_rows()]


def arguments(trace, **where):
    """All arguments of the first span that has these columns."""
    span = trace.spans.filter(**where)["id"][0]
    rows = (row for frame in trace.args.values() for row in frame.filter(id=span).to_dicts())
    return {name: value for row in rows for name, value in row.items() if value is not None}
