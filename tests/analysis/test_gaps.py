"""Each row of the gap rules on a worked example, and the whole against a naive oracle."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opgap
from tests.support import make
from tests.support.checks import arguments, assert_budget_is_whole, codes, device, gaps
from tests.support.make import span

US = 1000


def test_with_no_link_a_gap_is_judged_by_its_length():
    trace = make.trace([span("compute", 0, 10), span("compute", 5010, 5020), span("compute", 10_021, 10_030)])
    assert gaps(trace) == [("~device_queue", 10, 5010), ("~unattributed", 5020, 10_021)]
    assert device(trace)["estimated_ns"] == 10_001


def test_inside_a_graph_execution_even_a_long_gap_is_the_devices():
    evidence = [{"device": "D", "fact": "graph", "start_ns": 0, "dur_ns": 90 * US}]
    trace = make.trace(
        [span("compute", 0, US), span("compute", 80 * US, 90 * US), span("compute", 120 * US, 121 * US)],
        evidence=evidence,
    )
    assert [cause for cause, *_ in gaps(trace)] == ["~device_queue", "~unattributed"]


@pytest.mark.parametrize(("tail", "cause"), [(1000 * US, "~device_queue"), (1001 * US, "~no_device_events")])
def test_a_graph_that_long_outlasts_its_last_kernel_ran_something_else(tail, cause):
    end = 5000 * US
    evidence = [{"device": "D", "fact": "graph", "start_ns": 0, "dur_ns": end + tail}]
    spans = [span("compute", 0, US), span("compute", end - US, end), span("compute", 9000 * US, 9001 * US)]
    assert gaps(make.trace(spans, evidence=evidence)) == [
        ("~device_queue", US, end - US),
        (cause, end, end + tail),
        ("~unattributed", end + tail, 9000 * US),
    ]


def test_a_run_is_cut_where_the_evidence_changes():
    spans = [
        span("run", 0, 100),
        span("host", 10, 20, "launch a"),
        span("compute", 25, 40, "a"),
        span("host", 41, 58, "slow python"),
        span("host", 58, 60, "launch b"),
        span("compute", 70, 80, "b"),
        span("run", 150, 160),
        span("compute", 150, 160, "c"),
    ]
    trace = make.trace(spans, links=[(1, 2), (4, 5)])
    assert gaps(trace) == [
        ("setup", 0, 10),
        ("launch", 10, 20),
        ("device_queue", 20, 25),
        ("launch", 40, 60),
        ("device_queue", 60, 70),
        ("teardown", 80, 100),
        ("between_runs", 100, 150),
    ]
    stated = arguments(trace, cause="launch", start_ns=40)
    assert stated["before"] == "a"
    assert stated["after"] == "b"
    assert stated["host_call"] == "slow python"


@pytest.mark.parametrize(("wait", "warned"), [(1_000_000, False), (1_000_001, True)])
def test_a_long_wait_after_the_launch_is_remarked_on(wait, warned):
    trace = make.trace(
        [span("host", 0, 1), span("compute", 1, 2), span("compute", 2 + wait, 3 + wait)], links=[(0, 1), (0, 2)]
    )
    assert ("long_queue_wait" in codes(trace)) == warned


def test_the_profiler_gets_at_most_the_median_gap_less_a_microsecond():
    starts = [0, 14 * US, 28 * US, 40 * US, 80 * US]  # gaps of 4, 4, 2 and 30 us
    trace = make.trace(
        [span("compute", start, start + 10 * US) for start in starts], [{"is_host": True, "profiler_in_gaps": True}]
    )
    assert device(trace)["causes_ns"] == {"profiler": (3 + 3 + 2 + 3) * US, "dispatch": (1 + 1 + 0 + 27) * US}


def test_a_run_with_unrecorded_work_is_unobserved_and_the_cpu_waits_for_it():
    spans = [span("run", 0, 50), span("host", 10, 20, on="D"), span("compute", 30, 40, device="CPU")]
    trace = make.trace(spans, [{"work_recorded": False}, {"name": "CPU", "is_host": True}])
    assert gaps(trace, "D") == [("no_device_events", 0, 50)]
    assert gaps(trace, "CPU") == [("other_device", 0, 30), ("other_device", 40, 50)]


def test_a_run_without_exported_work_and_the_time_after_a_cut_are_unobserved():
    runs = [span("run", start, start + 10, on="D") for start in (0, 10, 20)]
    trace = make.trace(
        [*runs, span("compute", 0, 10), span("compute", 20, 25), span("compute", 40, 45)], [{"cut_ns": 25}]
    )
    assert gaps(trace) == [("no_device_events", 10, 20), ("truncated", 25, 30), ("truncated", 30, 40)]


def test_work_that_lags_behind_its_run_stays_that_runs():
    spans = [
        span("run", 0, 10),
        span("host", 0, 2),
        span("compute", 2, 30),
        span("run", 10, 20),
        span("host", 11, 12),
        span("compute", 33, 40),
    ]
    trace = make.trace(spans, links=[(1, 2), (4, 5)])
    assert gaps(trace) == [("launch", 0, 2), ("device_queue", 30, 33)]
    assert [run["budget_ns"]["compute"] for run in device(trace)["runs"]["each"]] == [28, 7]


def test_overlapping_runs_are_each_accounted_on_their_own_thread():
    spans = [span("run", 0, 30, track="a"), span("compute", 0, 10, track="a"), span("compute", 20, 30, track="a")]
    spans += [span("run", 5, 25, track="b"), span("compute", 5, 25, track="b")]
    content = make.document(spans, [{"is_host": True}])
    whole = device(make.load(content))
    assert whole["budget_ns"]["compute"] == whole["window_ns"] == 30
    assert [run["budget_ns"]["host_overhead"] for run in whole["runs"]["each"]] == [10, 0]
    assert gaps(make.load(content, runs=1)) == [("dispatch", 10, 20)]


def test_work_that_seems_to_precede_its_launch_keeps_its_label_and_gets_a_forward_arrow():
    spans = [span("compute", 0, 5), span("host", 8, 40, "api"), span("host", 22, 30, parent=1), span("compute", 20, 21)]
    spans += [span("host", 60, 70, "late"), span("compute", 50, 51)]
    trace = make.trace(spans, links=[(2, 3), (4, 5)])
    assert gaps(trace) == [("launch", 5, 20), ("launch", 21, 50)]
    assert trace.spans[trace.links["launch"]].select("name", "start_ns", "basis").rows() == [
        ("api", 8, "measured"),
        ("late", 50, "estimated"),
    ]


def test_a_selection_cuts_at_its_edges_and_keeps_the_labels():
    content = make.document(
        [span("run", 0, 100), span("compute", 20, 60), span("run", 200, 300), span("compute", 210, 300)]
    )
    part = make.load(content, between="40ns..205ns")
    assert gaps(part) == [("teardown", 60, 100), ("between_runs", 100, 200), ("setup", 200, 205)]
    assert device(part)["budget_ns"]["compute"] == 20
    assert device(part)["runs"]["count"] == 0
    assert device(make.load(content, runs="2-"))["window_ns"] == 100
    with pytest.raises(opgap.InputError, match="no run 3. Its runs are 1 to 2"):
        make.load(content, runs=3)


intervals = st.tuples(st.integers(0, 60), st.integers(0, 12)).map(lambda pair: (pair[0], sum(pair)))
work_spans = st.lists(
    st.tuples(st.sampled_from(["compute", "communication", "copy"]), intervals, st.sampled_from("ab")),
    min_size=1,
    max_size=10,
)


@settings(max_examples=100)
@given(work_spans, st.lists(st.integers(0, 80), unique=True, max_size=6).map(sorted), st.booleans())
def test_the_budget_equals_a_count_of_every_tick(works, edges, is_host):
    """One tick is a microsecond, so that gaps fall on both sides of the 5 us rule."""
    runs = list(zip(edges[::2], edges[1::2], strict=False))
    spans = [span(kind, a * US, b * US, track=track) for kind, (a, b), track in works] + [
        span("run", a * US, b * US) for a, b in runs
    ]
    # One name for each span keeps runs from being detected.
    trace = make.trace([{**one, "name": f"n{number}"} for number, one in enumerate(spans)], [{"is_host": is_host}])
    assert_budget_is_whole(trace)

    def run_of(a, b):
        return next((run for run in runs if run[0] <= a < run[1]), None) or next(
            (run for run in runs if a == b == run[1]), None
        )

    own = {run: [times for _, times, _ in works if run_of(*times) == run] for run in runs}
    ends = [time for _, times, _ in works for time in times] + [time for run in runs if own[run] for time in run]
    expected = Counter()
    for tick in range(min(ends), max(ends)):
        busy = [
            kind
            for kind in ("compute", "communication", "copy")
            if any(k == kind and a <= tick < b for k, (a, b), _ in works)
        ]
        run = next((run for run in runs if run[0] <= tick < run[1]), None)
        if busy:
            expected[busy[0]] += US
        elif run and not own[run]:
            expected["unobserved"] += US
        elif runs and not run:
            expected["idle"] += US
        elif is_host or (run and not min(a for a, _ in own[run]) <= tick < max(b for _, b in own[run])):
            expected["host_overhead"] += US
        else:
            length = min(a for _, (a, _), _ in works if a > tick) - max(b for _, (_, b), _ in works if b <= tick)
            expected["idle" if length <= 5 else "host_overhead"] += US
    assert {kind: time for kind, time in device(trace)["budget_ns"].items() if time} == expected
