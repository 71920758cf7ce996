"""Each rule fires on its case, and stays silent on a near miss."""

import csv
import io
import json

import pytest

import opgap
from opgap._model import units
from tests.support import make
from tests.support.checks import findings
from tests.support.make import span
from tests.support.paths import SAMPLES, SYNTHETIC, corpus
from tests.support.runs import MS, profile


def memory(used):
    samples = [{"device": "D", "name": "used", "unit": "bytes", "start_ns": 0, "value": used}]
    return profile(share=0.1, facts={"memory_bytes": 100}, counters=samples)


def ranks(late):
    spans = [span("compute", 0, 50 * MS), span("communication", 50 * MS, 100 * MS, "all")]
    spans += [
        span("compute", 0, round((50 + late) * MS), device="E"),
        span("communication", round((50 + late) * MS), 100 * MS, "all", device="E"),
    ]
    return make.trace(spans, [{}, {"name": "E"}])


def kernel(share, op_type="Gelu", engine="vector core", **args):
    return profile(odd={"op_type": op_type, "engine": engine}, share=share, args=args)


GROWING = ["[1,8]"] * 2 + ["[1,16]"] * 3

CASES = {
    "host-bound": (lambda: profile(share=0.26), lambda: profile(share=0.24)),
    "starved": (lambda: profile(pause=41), lambda: profile(pause=39)),
    "warmup": (lambda: profile((201, 100, 100)), lambda: profile((199, 100, 100))),
    "shape-change": (
        lambda: profile((100, 100, 160, 100, 100), shapes=GROWING),
        lambda: profile((100, 100, 160, 160, 160), shapes=GROWING),  # only larger
    ),
    "slow-run": (lambda: profile((100, 100, 100, 151, 100)), lambda: profile((100, 100, 100, 149, 100))),
    "hot-operator": (lambda: kernel(0.51), lambda: kernel(0.49)),
    "slow-dtype": (
        lambda: kernel(0.3, "ExpandD", input_types="bool"),
        lambda: kernel(0.3, "GatherV2", input_types="float16;int64"),
    ),
    "cpu-fallback": (lambda: kernel(0.06, engine="AI CPU"), lambda: kernel(0.04, engine="AI CPU")),
    "conversions": (lambda: kernel(0.21, "TransData"), lambda: kernel(0.19, "TransData")),
    "vector-heavy": (lambda: kernel(0.67), lambda: kernel(0.66)),
    "low-utilization": (lambda: kernel(0.2, vec_ratio=0.69), lambda: kernel(0.2, vec_ratio=0.71)),
    "memory-headroom": (lambda: memory(39), lambda: memory(41)),
    "exposed-communication": (
        lambda: profile(odd={"kind": "communication"}, share=0.16),
        lambda: profile(odd={"kind": "communication"}, share=0.14),
    ),
    "straggler": (lambda: ranks(5.1), lambda: ranks(4.9)),
}


@pytest.mark.parametrize("name", CASES)
def test_a_rule_fires_and_its_near_miss_does_not(name):
    fires, near_miss = CASES[name]
    found = findings(fires())[name]
    assert found["saving_ns"] > 0
    assert found["end_ns"] > found["start_ns"]
    assert name not in findings(near_miss())


def test_a_healthy_profile_has_no_findings():
    assert findings(profile()) == {}
    assert findings(SYNTHETIC / "batch-1024", device_memory="32GB") == {}


def test_savings_are_the_time_at_stake_and_rank_the_list():
    found = findings(profile(share=0.3, pause=200))
    assert [(name, one["saving_ns"]) for name, one in found.items()] == [
        ("starved", 5 * 200 * MS),
        ("host-bound", 5 * 30 * MS),
    ]
    assert "main cause is setup" in found["host-bound"]["message"]


def test_the_profilers_part_never_makes_a_model_host_bound():
    spans = [span("compute", step * 10_000, step * 10_000 + 4000, f"n{step}") for step in range(500)]
    assert "host-bound" in findings(make.trace(spans, [{"is_host": True}]))
    assert "host-bound" not in findings(make.trace(spans, [{"is_host": True, "profiler_in_gaps": True}]))


def test_an_unknown_cause_is_called_unknown_with_what_to_capture():
    found = findings(SAMPLES / "openvino")["unexplained-latency"]
    assert "cannot tell why" in found["message"]
    assert "opgap record" in found["advice"]
    assert found["estimated"] is True


def test_a_fallback_to_the_cpu_counts_the_copies_that_it_causes():
    spans = [
        span("run", 0, 100 * MS),
        span("compute", 0, 60 * MS),
        span("host", 50 * MS, 70 * MS, on="D", op_type="MemcpyToHost"),
    ]
    spans.append(span("compute", 70 * MS, 100 * MS, device="CPU", op_type="TopK"))
    found = findings(make.trace(spans, [{}, {"name": "CPU", "is_host": True}]))["cpu-fallback"]
    assert found["saving_ns"] == 40 * MS
    assert "TopK" in found["message"]
    assert "1 copy call" in found["message"]


def test_a_kernel_bound_by_memory_is_told_so():
    assert "bound by memory" in findings(kernel(0.2, vec_ratio=0.3, mte2_ratio=0.9))["low-utilization"]["message"]


def test_a_starved_device_gets_one_runs_budget_beside_the_whole():
    assert (
        "alone is 75.0% compute, 25.0% idle; the whole is 14.5% compute"
        in findings(SYNTHETIC / "two-iterations")["starved"]["message"]
    )


def test_expand_on_bool_is_the_top_finding():
    top = opgap.summarize(SYNTHETIC / "expand-bool")["findings"][0]
    assert top["id"] == "slow-dtype"
    assert top["saving_ns"] == 36_223_904
    assert "cast to int32" in top["advice"]


def test_real_runs_with_a_larger_input_are_a_class_and_not_slow():
    summary = opgap.summarize(SAMPLES / "onnxruntime" / "larger-inputs.json")
    each = summary["devices"][0]["runs"]["each"]
    assert [run["run"] for run in each if run["class"] == "shape-1x256x256"] == [7, 13, 14]
    assert not any(finding["message"].startswith("Runs 7, 13, 14 took") for finding in summary["findings"])


def test_each_finding_is_a_marker_in_the_timeline(engine, tmp_path):
    trace = opgap.load(SYNTHETIC / "two-ranks")
    engine.load(opgap.save(trace, tmp_path / "t.pftrace"))
    markers = set(engine.query("select name, ts, ts + dur from slice where category = 'marker'"))
    found = {(one["id"], one["start_ns"], one["end_ns"]) for one in opgap.summarize(trace)["findings"]}
    assert len(found) >= 3
    assert found <= markers


def test_time_is_grouped_by_scope_and_by_engine(cli):
    def table(by):
        rows = csv.DictReader(io.StringIO(cli("summary", SYNTHETIC / "two-iterations", "--by", by, "--to", "csv").out))
        return {row["name"]: int(row["total_ns"]) for row in rows}

    assert table("scope")["block0/mlp"] == round(36 * MS * (0.22 + 0.07))
    assert table("engine") == {"matrix core": round(36 * MS * 0.8), "vector core": round(36 * MS * 0.2)}


def test_one_operator_is_shown_in_full(cli):
    one = json.loads(cli("summary", SYNTHETIC / "low-vec-ratio", "--op", "AddCustom", "--json").out)["devices"][0][
        "operator"
    ]
    assert one["count"] == 8
    assert one["signatures"][0]["input_shapes"] == "[8,2048]"
    assert one["signatures"][0]["input_types"] == "float16"
    assert {"name": "vec_ratio", "mean": pytest.approx(0.639), "max": 0.643} in one["metrics"]
    assert 'Did you mean "AddCustom"' in cli("summary", SYNTHETIC / "low-vec-ratio", "--op", "addcust").err


def test_advice_sends_nobody_to_shapes_that_the_profile_lacks():
    with_shapes, without = (
        opgap.summarize(trace)["findings"][0] for trace in (kernel(0.6, input_shapes="[8]"), kernel(0.6))
    )
    assert "shapes" in with_shapes["advice"]
    assert (without["id"], "shapes" in without["advice"]) == ("hot-operator", False)


def test_an_idle_matrix_pipe_says_nothing_of_a_vector_pipe_that_was_not_counted():
    assert "low-utilization" not in findings(kernel(0.3, mac_ratio=0.0, mte2_ratio=0.6))
    assert "low-utilization" in findings(kernel(0.3, mac_ratio=0.0, vec_ratio=0.1, mte2_ratio=0.6))


def test_host_overhead_says_when_it_is_less_than_the_budgets_for_leaving_out_the_profiler():
    summary = opgap.summarize(corpus("kineto/h100_bert_small"))
    assert "(3.954 ms), without the profiler's own time." in summary["findings"][0]["message"]
    assert "profiler" not in opgap.summarize(profile(share=0.3))["findings"][0]["message"]


@pytest.mark.parametrize(
    ("start", "end", "text"),
    [
        (0, 1_500_000, "0 ns to 1.500 ms"),
        (916_016_000, 990_270_000, "916.016 ms to 990.270 ms"),
        (2_220_100_000, 2_220_433_000, "2.22010 s to 2.22043 s"),
        (2_220_100_000, 2_220_100_001, "2.220100000 s to 2.220100001 s"),
        (2_220_100_000, 2_220_100_000, "2.220 s to 2.220 s"),
    ],
)
def test_a_findings_range_has_the_digits_that_tell_its_ends_apart(start, end, text):
    assert units.time_range(start, end) == text


def test_a_healthy_network_in_float32_does_not_outrank_a_pause_of_most_of_its_length():
    """A lower precision leaves half of its 100 ms a run, whereas the 80 ms between runs can go altogether."""
    spans, rows = [], []
    for start in range(0, 6 * 180 * MS, 180 * MS):
        spans.append(span("run", start, start + 100 * MS))
        for at in range(4):
            spans.append(span("compute", start + 25 * at * MS, start + 25 * (at + 1) * MS, f"m{at}", op_type="MatMul"))
            rows.append({"id": len(spans) - 1, "input_shapes": "[8,8];[8,8]", "input_types": "float32;float32"})
    columns = {"input_shapes": "string", "input_types": "string"}
    trace = make.trace(spans, [{"is_host": True}], args={"a": {"columns": columns, "rows": rows}})
    first, second = opgap.summarize(trace)["findings"]
    assert (first["id"], first["saving_ns"]) == ("starved", 5 * 80 * MS)
    assert (second["id"], second["saving_per_run_ns"]) == ("hot-operator", 50 * MS)
