"""A selection from a large profile skips most pieces of the file, with the result of reading it whole."""

import gzip
import json
import re
import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import opgap
from opgap._analysis import gap_rules
from opgap._model import codes
from opgap._model.options import ReadOptions
from opgap._model.trace import lookup
from opgap._pipeline import load_merged
from opgap._readers.chrome import frames
from opgap._readers.chrome.pieces import Sizes
from opgap._readers.onnxruntime import missing, skipping
from opgap._readers.onnxruntime.skipping import stand_ins
from tests.support.paths import ORT, corpus

OF_WHAT_WAS_READ = {codes.CLAMPED.name, codes.EMPTY_FENCES.name}


@pytest.fixture
def skipped(monkeypatch):
    """Makes a small profile count as large. Lists how many pieces each reading skipped."""
    counts = []

    def counting(file, options):
        found = stand_ins(file, options)
        counts.append(len(found))
        return found

    monkeypatch.setattr(frames, "_SIZES", Sizes(block_bytes=2048, piece_blocks=4))
    monkeypatch.setattr(skipping, "_FEWEST_PIECES", 0)
    monkeypatch.setattr(skipping, "_MOST_READ", 1)
    monkeypatch.setattr(skipping, "PROFILER_SAMPLE", 10)
    monkeypatch.setattr(gap_rules, "PROFILER_SAMPLE", 10)
    monkeypatch.setattr(skipping, "stand_ins", counting)
    return counts


def repeated(profile=ORT, times=5):
    """The lines of a real profile, with its runs repeated a second apart."""
    events = [line.rstrip(",") for line in profile.read_text().splitlines() if line.startswith("{")]
    loading, runs = events[:2], events[2:]
    return loading + [later(line, turn * 10**6) for turn in range(times) for line in runs]


def later(line, microseconds):
    return re.sub(r'(?<="ts" :)\d+', lambda start: str(int(start[0]) + microseconds), line)


def saved(folder, lines, end="\n]"):
    path = folder / "profile.json"
    path.write_text("[\n" + ",\n".join(lines) + end)
    return path


def middle(path):
    """A run in the middle, and a range from within it to within the next."""
    runs = opgap.load(path).spans.filter(kind="run").sort("run")
    at = runs.height // 2
    start, end = (runs["start_ns"] + runs["dur_ns"] // 2)[at : at + 2].sort()
    return {"runs": at + 1}, {"between": f"{start}ns..{end}ns"}


def signatures(trace):
    numbers = lookup(trace.tensors, trace.spans["id"].to_numpy())["signature"]
    return [None if number is None else trace.signatures[number] for number in numbers]


def assert_as_from_a_whole_read(load):
    part = load()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(skipping, "stand_ins", lambda *_: {})
        whole = load()
    for table in ("spans", "counters", "evidence"):
        assert_frame_equal(getattr(part, table), getattr(whole, table))
    assert part.args.keys() == whole.args.keys()
    for family in whole.args:
        assert_frame_equal(part.args[family], whole.args[family])
    assert signatures(part) == signatures(whole)
    assert (part.sources, part.devices) == (whole.sources, whole.devices)
    notes = [[one for one in trace.diagnostics if one.code not in OF_WHAT_WAS_READ] for trace in (part, whole)]
    assert notes[0] == notes[1]


def check_middle(path, skipped, *, skips):
    for selection in middle(path):
        assert_as_from_a_whole_read(lambda selection=selection: opgap.load(path, **selection))
        assert bool(skipped[-1]) == skips


def test_runs_and_a_range(tmp_path, skipped):
    check_middle(saved(tmp_path, repeated()), skipped, skips=True)


@pytest.mark.parametrize("runs", ["1", "3-4,9"])
def test_other_runs_of_a_gzipped_file(tmp_path, skipped, runs):
    path = tmp_path / "profile.json.gz"
    path.write_bytes(gzip.compress(saved(tmp_path, repeated()).read_bytes()))
    assert_as_from_a_whole_read(lambda: opgap.load(path, runs=runs))
    assert skipped[-1]


@pytest.mark.parametrize("name", ["two-threads", "control-flow", "control-flow-1.15", "parallel", "run-async"])
def test_concurrent_runs_and_control_flow(tmp_path, skipped, monkeypatch, name):
    profile = corpus(f"onnxruntime/local-{name}/onnxruntime_profile*.json")
    monkeypatch.setattr(frames, "_SIZES", Sizes(block_bytes=profile.stat().st_size // 5, piece_blocks=1))
    check_middle(saved(tmp_path, repeated(profile, times=4)), skipped, skips=True)


def test_runs_that_overlap_on_two_threads(tmp_path, skipped):
    lines = repeated()
    lines += [re.sub(r'"tid" :\d+', '"tid" :7', later(line, 40)) for line in lines[2:]]
    lines.sort(key=lambda line: json.loads(line)["ts"] + json.loads(line)["dur"])
    path = saved(tmp_path, lines)
    check_middle(path, skipped, skips=True)
    assert codes.CONCURRENT_RUNS.name in [one.code for one in opgap.load(path, runs=2).diagnostics]


def test_an_unfinished_last_run_is_still_reported(tmp_path, skipped):
    path = saved(tmp_path, repeated()[:-4])
    check_middle(path, skipped, skips=True)
    assert codes.UNFINISHED_RUN.name in [one.code for one in opgap.load(path, runs=2).diagnostics]


def test_skipped_events_count_towards_the_cap(tmp_path, skipped, monkeypatch):
    lines = repeated()[:-4]
    monkeypatch.setattr(missing, "_USUAL_CAP", len(lines))
    trace = opgap.load(saved(tmp_path, lines), runs=2)
    assert codes.EVENT_CAP.name in [one.code for one in trace.diagnostics]
    assert skipped[-1]


def test_a_missing_run_is_refused_with_the_numbers_of_all(tmp_path, skipped):
    lines = repeated()
    count = sum('"model_run"' in line for line in lines)
    with pytest.raises(opgap.InputError, match=f"Its runs are 1 to {count}"):
        opgap.load(saved(tmp_path, lines), runs=999)
    assert skipped[-1]


def test_a_cut_file_is_read_whole(tmp_path, skipped):
    check_middle(saved(tmp_path, repeated(), end=',\n{"cat" : "No'), skipped, skips=False)


@pytest.mark.parametrize(
    ("old", "new"),
    [("CPUExecution", "CUDAExecution"), ('"Node"', '"Kernel"'), ('"dur" :', '"dur" '), ('"model_run"', '"other"')],
)
def test_one_odd_event_far_from_the_selection_means_a_whole_read(tmp_path, skipped, old, new):
    lines = repeated()
    at = next(at for at in range(len(lines) // 4, len(lines)) if old in lines[at])
    lines[at] = lines[at].replace(old, new)
    check_middle(saved(tmp_path, lines), skipped, skips=False)


def test_runs_keep_the_classes_that_other_shapes_give_them(tmp_path, skipped):
    larger = [later(line, 10**7) for line in repeated(ORT.with_name("larger-inputs.json"), times=1)[2:]]
    path = saved(tmp_path, repeated() + larger)
    assert opgap.load(path, runs=2).spans.filter(kind="run")["op_type"][0].startswith("shape-")
    assert skipped == [0]


def test_a_range_of_a_merge_is_not_taken_for_one_of_each_file(tmp_path, skipped):
    path = saved(tmp_path, repeated())
    other = shutil.copy(path, tmp_path / "other.json")
    options = ReadOptions.parse(**middle(path)[1])
    load_merged([path, other], [None, None], options, "auto", {})
    load_merged([path], ["moved"], options, "auto", {"moved": 1000})
    opgap.load(tmp_path, **middle(path)[1])
    assert not any(skipped)


def test_the_profilers_cost_comes_from_the_first_operators(tmp_path, skipped):
    def longest_cost(late_gap_us):
        event = '{{"cat" : "{}","pid" :1,"tid" :1,"dur" :{},"ts" :{},"ph" : "X","name" :"{}","args" : {{}}}}'
        starts = [*range(0, 150, 15), *range(150, 5000, 10 + late_gap_us)]
        lines = [event.format("Node", 10, start, "add_kernel_time") for start in starts]
        path = saved(tmp_path, [*lines, event.format("Session", 6000, 0, "model_run")])
        return opgap.load(path).spans.filter(pl.col("cause") == "profiler")["dur_ns"].max()

    assert longest_cost(late_gap_us=50) == 4000  # the first gaps last 5 us, of which 1 us is dispatch
