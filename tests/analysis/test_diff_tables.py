"""Each table of a diff has one basis, and leaves nothing out in silence."""

import json
import re
import shutil

import pytest
from jsonschema import validate

import opgap
from tests.support import make
from tests.support.cases import CASES
from tests.support.make import span
from tests.support.paths import ROOT, SYNTHETIC
from tests.support.runs import MS, profile


def _loop(post=2, operators=None, region="sample", runs=8, **source):
    """Runs of 100 ms, each followed by `post` ms in a region. `operators` gives each one's ms in each run."""
    spans = []
    for run in range(runs):
        start = at = run * (100 + post) * MS
        spans.append(span("run", start, start + 100 * MS))
        for name, times in (operators or {"a": [100] * runs}).items():
            spans.append(span("compute", at, at + times[run] * MS, name, op_type=name.upper()))
            at += times[run] * MS
        spans.append(span("host", start + 100 * MS, start + (100 + post) * MS, region, engine="region"))
    numbered = [{"id": number, **one} for number, one in enumerate(spans)]
    return make.load(make.document(numbered, [{"is_host": True}], sources=[{"label": "test", **source}]))


def _sides(change):
    return change["before"] / MS, change["after"] / MS


def _report_text(tmp_path, before, after):
    pytest.importorskip("plotly")
    page = opgap.report(after, tmp_path / "r.html", baseline=before).read_text(encoding="utf-8")
    return re.search(r'<section id="change">.*?</section>', page, re.DOTALL)[0]


def test_added_and_gone_operators_are_medians_like_the_matched_ones():
    times = [1, 1, 1, 80, 1, 1, 1, 1]
    plain, more = _loop(operators={"a": [9] * 8}), _loop(operators={"a": [9] * 8, "b": times})
    operators = opgap.diff(plain, more)["devices"][0]["operators"]
    assert operators["added"] == [{"name": "b", "op_type": "B", "time_ns": MS}]
    assert operators["by_name"] == [1, 0.9]
    assert opgap.diff(more, plain)["devices"][0]["operators"]["gone"] == operators["added"]


def _sampled_loop(turns):
    """Eight runs of 5 ms, 10 ms apart. A sample of Python's stack follows each of these."""
    spans = [span(kind, turn * 10 * MS, (turn * 10 + 5) * MS) for turn in range(8) for kind in ("run", "compute")]
    sample = {"name": "normalize()", "device": None, "basis": "estimated", "activity": "python"}
    spans += [span("host", (turn * 10 + 5) * MS, (turn * 10 + 10) * MS, **sample) for turn in turns]
    return make.trace(spans, [{"is_host": True}])


@pytest.mark.parametrize("turns", [[], [3]], ids=["no samples", "few samples"])
def test_python_time_that_one_side_hardly_sampled_draws_a_warning(turns):
    sampled, hardly = _sampled_loop(range(7)), _sampled_loop(turns)
    (warning,) = opgap.diff(sampled, hardly)["warnings"]
    assert warning.startswith("The recording after has too few samples")
    assert opgap.diff(hardly, sampled)["warnings"][0].startswith("The recording before has too few samples")
    assert not opgap.diff(sampled, sampled)["warnings"]
    assert not opgap.diff(hardly, hardly)["warnings"]


def test_slower_postprocessing_shows_in_the_region_the_activity_and_the_period():
    diff = opgap.diff(_loop(2), _loop(20))
    device = diff["devices"][0]
    assert diff["headline"]["change"] == 0
    assert _sides(device["period"]) == (102, 120)
    assert _sides(device["regions"]["changed"][0]) == (2, 20)
    assert device["regions"]["calls"] == {"sample": [8, 8]}
    assert {change["subject"]: _sides(change) for change in device["activities"]} == {"python": (2, 20)}
    assert device["period"]["low"] == pytest.approx(18 / 102, rel=1e-3)
    validate(diff, json.loads((ROOT / "schema" / "diff.schema.json").read_bytes()))


@pytest.mark.parametrize(
    ("metric", "words"),
    [
        ("period", "Period of the loop: 102.000 ms to 120.000 ms"),
        ("sample", "A call of the region sample: 2.000 ms to 20.000 ms"),
        ("region:sample", "A call of the region sample: 2.000 ms to 20.000 ms"),
        ("python", "Host time in python: 2.000 ms to 20.000 ms"),
    ],
)
def test_the_gate_takes_them(metric, words):
    diff = opgap.diff(_loop(2), _loop(20), metric=metric, fail_above="10%")
    assert diff["failed"]
    assert words in str(diff)
    assert not opgap.diff(_loop(20), _loop(2), metric=metric, fail_above="10%")["failed"]


def test_a_region_with_the_name_of_another_row_needs_its_prefix():
    pair = _loop(2, region="compute"), _loop(20, region="compute")
    assert _sides(opgap.diff(*pair, metric="compute")["headline"]) == (100, 100)
    assert _sides(opgap.diff(*pair, metric="region:compute")["headline"]) == (2, 20)
    with pytest.raises(opgap.InputError, match=r"period.*host:python, region:compute"):
        opgap.diff(*pair, metric="nothing")


def test_a_region_that_one_side_has_is_gone_or_added():
    regions = opgap.diff(_loop(2, region="greedy"), _loop(20, region="beam"))["devices"][0]["regions"]
    assert [(one["name"], one["time_ns"]) for one in regions["gone"] + regions["added"]] == [
        ("greedy", 2 * MS),
        ("beam", 20 * MS),
    ]


def test_one_run_has_no_period():
    assert opgap.diff(_loop(runs=1), _loop())["devices"][0]["period"] is None


def test_profiled_rows_stand_apart_from_the_unprofiled_latency(tmp_path):
    pair = _loop(unprofiled_ns=[50 * MS] * 3), _loop(unprofiled_ns=[60 * MS] * 4)
    diff = opgap.diff(*pair)
    device = diff["devices"][0]
    assert device["unprofiled_runs"] == [3, 4]
    assert _sides(device["latency"]) == (50, 60)
    assert _sides(device["profiled_latency"]) == (100, 100)
    for text in (str(diff), _report_text(tmp_path, *pair)):
        assert re.search(r"D, unprofiled.*\(3 before, 4 after\).*60\.000 ms.*D, profiled.*Compute", text, re.DOTALL)
    assert "Profiled compute:" in str(opgap.diff(*pair, metric="compute"))


def test_cut_lists_say_how_many_more_there_are():
    shared = {f"both{number}": [1] * 8 for number in range(13)}
    gone = {f"old{number}": [1] * 8 for number in range(7)}
    text = str(opgap.diff(_loop(operators=shared | gone), _loop(operators=shared)))
    assert "(3 more)" in text
    assert re.search(r"\(2 more\) +gone", text)


def test_every_setting_that_differs_is_listed():
    before = _loop(settings={"threads": "1", "model": "m", "arena": "on"})
    diff = opgap.diff(before, _loop(settings={"threads": "2", "model": "m", "hint": "fast"}))
    assert [tuple(setting.values()) for setting in diff["settings"]] == [
        ("threads", "1", "2"),
        ("arena", "on", None),
        ("hint", None, "fast"),
    ]
    assert re.search(r"arena +on +\(not stated\)", str(diff))


def test_a_device_that_one_side_has_is_named_everywhere(cli, tmp_path):
    one = profile()
    pair = opgap.merge({"a": one, "b": one}), opgap.merge({"a": one, "b": one, "*c": one})
    paths = [opgap.save(trace, tmp_path / f"{number}.opgap.json") for number, trace in enumerate(pair)]
    assert opgap.diff(*pair)["only_after"] == ["*c/D"]
    assert "Only after: *c/D" in cli("diff", *paths).out
    assert "- Only after: \\*c/D" in cli("diff", *paths, "--to", "markdown").out
    assert "Only after: *c/D" in _report_text(tmp_path, *pair)


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (("a.opgap.json", "b.opgap.json"), ("test in a.opgap.json", "test in b.opgap.json")),
        (("x/o/a.opgap.json", "y/o/a.opgap.json"), ("test in x/o/a.opgap.json", "test in y/o/a.opgap.json")),
        (("a.opgap.json", "a.opgap.json"), ("test, before", "test, after")),
    ],
)
def test_the_sides_labels_differ(tmp_path, names, labels):
    saved = opgap.save(profile(), tmp_path / "saved.opgap.json")
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(saved, tmp_path / name)
    diff = opgap.diff(*(tmp_path / name for name in names))
    assert (diff["before"]["label"], diff["after"]["label"]) == labels


@pytest.mark.parametrize("flags", [("--to", "csv"), ("--to", "markdown", "--json")])
def test_another_form_of_output_is_refused(cli, flags):
    result = cli("diff", SYNTHETIC / "batch-4", SYNTHETIC / "batch-4", *flags)
    assert result.status == 2
    assert "--to" in result.err


def test_a_saving_says_whether_it_is_for_a_run_or_in_all():
    text = str(opgap.diff(profile((900, 100, 100), odd={"op_type": "Slow"}, share=0.9), profile((100,) * 3)))
    assert re.search(r"warmup +resolved +up to 800\.000 ms in all +800\.000 ms in all", text)
    assert re.search(r"hot-operator odd +resolved +up to [\d.]+ ms a run", text)


def test_on_real_recordings_an_added_layer_takes_what_its_twins_take():
    diff = opgap.diff(CASES / "noisy-machine/same-b.opgap.json.gz", CASES / "noisy-machine/plus10.opgap.json.gz")
    assert diff["devices"][0]["operators"]["added"][0] == {
        "name": "/l10/MatMul",
        "op_type": "MatMul",
        "time_ns": 49_000,
    }


def test_on_real_recordings_slower_postprocessing_is_worse():
    folder = CASES / "slower-postprocessing"
    device = opgap.diff(folder / "fastpost.opgap.json.gz", folder / "slowpost.opgap.json.gz")["devices"][0]
    for change in (device["period"], *device["regions"]["changed"]):
        assert change["conclusion"] == "worse"
        assert change["after"] - change["before"] == pytest.approx(18 * MS, rel=0.05)
