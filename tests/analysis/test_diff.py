import json

import pytest
from jsonschema import validate

import opgap
from tests.support import make
from tests.support.checks import findings
from tests.support.paths import ROOT, SYNTHETIC
from tests.support.runs import MS, profile


def _outcomes(diff):
    return {outcome["id"]: outcome for outcome in diff["devices"][0]["findings"]}


def test_different_run_counts_and_a_slow_first_run_do_not_mislead():
    diff = opgap.diff(profile((900, 100, 100)), profile((100,) * 30))
    assert diff["headline"]["change"] == 0
    assert diff["headline"]["verdict"] == "same"
    outcome = _outcomes(diff)["warmup"]
    assert outcome["status"] == "resolved"
    assert outcome["predicted_saving_ns"] == 800 * MS
    assert outcome["real_saving_ns"] == 800 * MS
    validate(diff, json.loads((ROOT / "schema" / "diff.schema.json").read_bytes()))


@pytest.mark.parametrize(
    ("after", "within", "verdict"),
    [
        ((99, 93, 103, 113, 98, 108), True, "same"),
        ((150, 140, 150, 160, 145, 155), False, "worse"),
        ((103,), None, "worse"),
    ],
)
def test_a_difference_is_judged_against_the_noise_between_runs(after, within, verdict):
    change = opgap.diff(profile((99, 90, 100, 110, 95, 105)), profile(after))["headline"]
    assert change["within_noise"] == within
    assert change["verdict"] == verdict


def test_a_larger_batch_is_a_gain_and_ends_the_headroom(cli):
    pair = SYNTHETIC / "batch-4", SYNTHETIC / "batch-1024"
    diff = opgap.diff(*pair, batch_size=(4, 1024), device_memory="32GB")
    rate = diff["devices"][0]["throughput"]
    assert round(rate["before"]) == 174
    assert round(rate["after"]) == 1869
    assert rate["verdict"] == "better"
    assert _outcomes(diff)["memory-headroom"]["status"] == "resolved"
    assert cli("diff", *pair, "--batch-size", "4,1024", "--fail-above", "5%").status == 0
    assert cli("diff", *pair, "--fail-above", "5%").status == 3  # on latency alone, it is far slower


def test_the_casts_resolve_the_slow_expand():
    diff = opgap.diff(SYNTHETIC / "expand-bool", SYNTHETIC / "expand-int32")
    operators = diff["devices"][0]["operators"]
    assert [operators["changed"][0][key] for key in ("subject", "before", "after")] == [
        "mask/ExpandD",
        36_223_904,
        19_781,
    ]
    assert [one["name"] for one in operators["added"]] == ["mask/Cast_1", "mask/Cast"]
    outcome = _outcomes(diff)["slow-dtype"]
    real = 36_223_904 - 19_781 - 6_120 - 21_540 - 2 * 2_000  # less the casts, and the gaps after them
    assert outcome["status"] == "resolved"
    assert outcome["predicted_saving_ns"] == 36_223_904
    assert outcome["real_saving_ns"] == real


def test_without_runs_calls_are_compared_and_a_tuned_kernel_shows_its_ratio(cli):
    pair = SYNTHETIC / "low-vec-ratio", SYNTHETIC / "tuned-vec-ratio"
    diff = opgap.diff(*pair, metric="vec_ratio")
    assert diff["devices"][0]["basis"] == "kernel call"
    assert [diff["headline"][key] for key in ("before", "after", "verdict")] == [0.639, 0.83, "better"]
    assert _outcomes(diff)["low-utilization"]["status"] == "resolved"
    assert cli("diff", *pair[::-1], "--metric", "vec_ratio", "--fail-above", "20%").status == 3
    assert cli("diff", *pair[::-1], "--metric", "vec_ratio", "--fail-above", "25%").status == 0
    assert "vec_ratio" in cli("diff", *pair, "--metric", "nothing").err


def test_a_note_is_kept_and_shown(cli):
    cli("convert", SYNTHETIC / "batch-4", "--note", "fp16, one card", "-o", "a.opgap.json")
    assert "fp16, one card" in cli("diff", "a.opgap.json", SYNTHETIC / "batch-4").out


def test_merged_devices_are_paired_by_name_whatever_their_order():
    quick, slow = profile((100,) * 5), profile((300,) * 5)
    diff = opgap.diff(opgap.merge({"a": quick, "b": slow}), opgap.merge({"b": slow, "a": quick}))
    assert [one["latency"]["change"] for one in diff["devices"]] == [0, 0]


def test_files_of_one_name_are_told_apart_by_their_folders():
    diff = opgap.diff(SYNTHETIC / "low-vec-ratio", SYNTHETIC / "tuned-vec-ratio")
    assert diff["before"]["label"] == "low-vec-ratio/op_summary.csv"
    assert diff["after"]["label"] == "tuned-vec-ratio/op_summary.csv"


def test_a_kind_of_time_is_not_judged_against_unobserved_time(tmp_path):
    before, after = (
        make.write(tmp_path / name, make.ort_text([make.ort_node("a", 1, 8, provider=name), make.ort_run(0, 10)]))
        for name in ("CPU", "CUDA")
    )
    assert opgap.diff(before, after)["devices"][0]["budget"][0]["estimated"]
    with pytest.raises(opgap.InputError, match="unobserved"):
        opgap.diff(before, after, metric="compute", fail_above="5%")


def test_the_real_saving_of_a_slow_run_is_its_excess_whatever_else_changed():
    outcome = _outcomes(opgap.diff(profile((100,) * 7 + (400,)), profile((50,) * 8)))["slow-run"]
    assert outcome["status"] == "resolved"
    assert outcome["real_saving_ns"] == 300 * MS


@pytest.mark.parametrize(
    ("odd_ms", "batch_size", "status"), [(60, None, "remains"), (30, None, "resolved"), (60, "1,2", "resolved")]
)
def test_a_hot_operator_is_not_resolved_by_the_rest_growing(odd_ms, batch_size, status):
    before = profile([100] * 6, odd={"op_type": "Pow"}, share=0.6)
    after = profile([200] * 6, odd={"op_type": "Pow"}, share=odd_ms / 200)
    assert "hot-operator" not in findings(after)
    assert _outcomes(opgap.diff(before, after, batch_size=batch_size))["hot-operator"]["status"] == status


@pytest.mark.parametrize(("overhead_ms", "status"), [(40, "remains"), (20, "resolved")])
def test_host_overhead_is_not_resolved_by_longer_kernels(overhead_ms, status):
    def loop(overhead, compute):
        spans = []
        for start in range(0, 6 * (overhead + compute) * MS, (overhead + compute) * MS):
            end = start + (overhead + compute) * MS
            spans += [make.span("run", start, end), make.span("compute", start + overhead * MS, end)]
        return make.trace(spans)

    after = loop(overhead_ms, 400)
    assert "host-bound" not in findings(after)
    assert _outcomes(opgap.diff(loop(40, 60), after))["host-bound"]["status"] == status
