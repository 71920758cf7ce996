"""The report's charts of memory, host time and classes of runs."""

import json

import pytest

import opgap
from tests.support import make
from tests.support.paths import ORT, corpus
from tests.support.report_pages import figures_in, opened
from tests.support.runs import MS

_DRAWN = (
    "() => document.querySelector('#memory .chart').data.filter((one) => one.visible === true).map((one) => one.name)"
)


def test_memory_has_the_allocated_series_once_and_others_can_be_switched_on(tmp_path):
    # Five series of this capture are higher than the allocated one, and three are equal to it.
    with opened(opgap.report(corpus("msprof/pt-large"), tmp_path / "r.html")) as page:
        assert page.evaluate(_DRAWN) == ["PTA allocated", "APP reserved"]
        assert not [name for name in page.locator("#memory .legendtext").all_text_contents() if "+GE" in name]
        assert "not drawn again: PTA+GE allocated, PTA active, PTA+GE active." in page.inner_text("#memory")
        page.locator("#memory .traces", has_text="module HCCL reserved").click()
        page.wait_for_function(f"() => ({_DRAWN})().includes('module HCCL reserved')")
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("() => document.querySelector('#memory .chart').layout.width < 390")
        assert "module HCCL reserved" in page.evaluate(_DRAWN)


def test_the_host_charts_each_add_up_to_the_hosts_time(cli, tmp_path):
    (device,) = json.loads(cli("summary", ORT, "--json").out)["devices"]
    host_ms = sum(device["activities_ns"].values()) / 1e6
    by_activity, by_call = figures_in(opgap.report(ORT, tmp_path / "r.html"), "host")
    for figure in (by_activity, by_call):
        assert figure["layout"]["xaxis"]["title"]["text"] == "Host time (ms)"
        assert sum(figure["data"][0]["x"]) == pytest.approx(host_ms, abs=0.01)


def test_each_class_of_runs_has_its_own_latency(tmp_path):
    spans = []
    for number, (name, time) in enumerate([("prefill", 50), *[("decode", 4)] * 6] * 2):
        start, end = number * 10**8, number * 10**8 + time * 10**6
        spans += [make.span("run", start, end, op_type=name), make.span("compute", start, end)]
    path = opgap.report(make.trace(spans), tmp_path / "r.html")
    latencies, budgets = figures_in(path, "classes")
    assert latencies["layout"]["yaxis"]["ticktext"] == ["prefill (2 runs)", "decode (12 runs)"]
    assert latencies["data"][0]["x"] == [50, 4]
    assert budgets["data"][0]["x"] == [100, 100]
    runs = {series["name"]: series["x"] for series in figures_in(path, "runs")[0]["data"]}
    assert runs["prefill"] == [1, 8]
    assert "Steady p50" not in runs


@pytest.mark.parametrize(("op_type", "bars"), [("Conv", [[5], [3, 2]]), (None, [[3, 2]])])
def test_operators_without_types_have_no_chart_by_type(tmp_path, op_type, bars):
    spans = [
        make.span("compute", 0, 3 * MS, "a", op_type=op_type),
        make.span("compute", 4 * MS, 6 * MS, "b", op_type=op_type),
    ]
    charts = figures_in(opgap.report(make.trace(spans), tmp_path / "r.html"), "operators")
    assert [chart["data"][0]["x"] for chart in charts] == bars
