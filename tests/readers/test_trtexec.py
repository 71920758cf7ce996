"""trtexec's files, alone and together. The real cases are held to the figures that trtexec printed."""

import gzip
import json
import shutil

import polars as pl
import pytest

import opgap
from tests.support.checks import arguments, assert_budget_is_whole, codes, device, findings, work
from tests.support.make import write
from tests.support.paths import TRTEXEC, corpus

CONV = "/stem/conv/Conv + /stem/act/Relu"
CONV_FLOPS = 8 * 64 * 56 * 56 * (2 * 32 * 3 * 3 + 1)


def text(name):
    return (TRTEXEC / name).read_text(encoding="utf-8")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(TRTEXEC, tmp_path / "session")


def edit(path, old, new):
    before = path.read_text(encoding="utf-8")
    assert old in before
    write(path, before.replace(old, new))


def layers(trace):
    return trace.spans.filter(device="GPU layers", kind="compute")


def query(start, enqueue, compute=1.0):
    times = {"startEnqMs": start, "endEnqMs": start + enqueue, "startH2dMs": start, "endH2dMs": start}
    times |= {"startComputeMs": start, "startD2hMs": start + compute}
    return times | {"h2dMs": 0, "computeMs": compute, "d2hMs": 0}


def test_queries_are_measured_and_layers_reconstructed():
    trace = opgap.load(TRTEXEC)
    gpu = device(trace)
    assert (gpu["runs"]["count"], gpu["runs"]["p50_ns"]) == (8, 1_064_000)
    assert [gpu["budget_ns"][kind] for kind in ("compute", "copy", "host_overhead")] == [8_000_000, 480_000, 0]
    assert trace.links.height == 8
    assert layers(trace).select("op_type", "dur_ns", "basis").rows() == [
        ("Reformat", 250_000, "reconstructed"),
        ("Convolution", 600_000, "reconstructed"),
        ("Pooling", 150_000, "reconstructed"),
    ]
    assert device(trace, 1)["outside_ns"] == 0
    assert "Q/DQ" in str(findings(trace)["conversions"])


def test_layer_information_gives_flops_precision_and_original_names():
    trace = opgap.load(TRTEXEC)
    assert device(trace, 1)["operators"][0]["flops"] == CONV_FLOPS
    assert arguments(trace, name=CONV)["precision"] == "float16"
    assert trace.sources[0].graph[1].originals == ("/stem/conv/Conv", "/stem/act/Relu")
    scopes = {row["name"]: row["total_ns"] for row in device(trace, 1, depth=1)["groups"]}
    assert scopes == {"/stem": 850_000, "/head": 150_000}


def test_a_residual_input_is_not_taken_for_the_weights(folder):
    engine = json.loads(text("layers.json"))
    engine["Layers"][1]["Inputs"] += engine["Layers"][1]["Outputs"]
    write(folder / "layers.json", json.dumps(engine))
    assert device(opgap.load(folder), 1)["operators"][0]["flops"] == CONV_FLOPS


def test_tf32_tactics_raise_the_limit_of_float32(folder):
    edit(folder / "trtexec.log", "Synthetic GPU", "NVIDIA A100 80GB PCIe")
    edit(folder / "layers.json", "Half", "Float")
    assert opgap.load(folder).devices[1].peak is None
    edit(folder / "layers.json", "synthetic_f16", "synthetic_tf32")
    assert opgap.load(folder).devices[1].peak.matrix_flops["float32"].per_s == 156e12


def test_diff_names_the_layer_that_changed(folder):
    edit(folder / "profile.json", '"averageMs" : 0.6', '"averageMs" : 0.9')
    assert any("/stem/conv/Conv" in line and "+50.0%" in line for line in str(opgap.diff(TRTEXEC, folder)).split("\n"))


def test_the_timed_queries_decide_a_diff_and_not_the_layers_means():
    slow, fast = corpus("trtexec/rtx3090-resnet50-fp32"), corpus("trtexec/a100-resnet18-int8")
    headline = opgap.diff(slow, fast)["headline"]
    assert (headline["metric"], headline["conclusion"]) == ("latency", "better")
    assert opgap.diff(fast, fast, fail_above="5%", confidence="95%")["gate"] == "passed"


def test_a_peak_for_operators_that_are_no_products_does_not_pass_for_the_types_own():
    # The data sheet gives 312 TFLOP/s in float16 for the tensor cores, and 19.5 in float32 for the others.
    rates = opgap.summarize(corpus("trtexec/a100-resnet18-int8"))["devices"][1]["rates"]
    assert rates["peak_flops_per_second"]["float16"] == 19.5e12
    assert rates["peak_origin"].endswith("without the matrix units in float16")


def test_the_log_alone_gives_a_mean_query_and_the_layers():
    trace = opgap.load(TRTEXEC / "trtexec.log")
    assert device(trace)["runs"]["mean_ns"] == 1_060_000
    assert [length for (length,) in work(trace, "dur_ns")] == [50_000, 1_000_000, 10_000, 250_000, 600_000, 150_000]


def test_the_older_table_has_the_name_first(tmp_path):
    table = ["=== Profile (1000 iterations ) ===", "Layer   Time (ms)   Avg. Time (ms)   Time %"]
    table += ["a + b 2   12.34   0.01   25.0", "x from nvm   37.02   0.04   75.0", "Total   49.36   0.05   100.0"]
    trace = opgap.load(write(tmp_path / "log", "".join(f"[01/01/2026-00:00:00] [I] {line}\n" for line in table)))
    assert work(trace, "name", "dur_ns") == [("a + b 2", 12_340), ("x from nvm", 37_020)]
    assert "dla_waits" in codes(trace)


SAVED = {
    "UTF-16": lambda content: content.encode("utf-16"),
    "CRLF": lambda content: content.replace("\n", "\r\n").encode(),
    "gzip": lambda content: gzip.compress(content.encode()),
    "blank lines": lambda content: "\n" + content.replace("\n", "\n\n"),
    "a title line": lambda content: "My run, Monday\n" + content,
    "joined sessions": lambda content: content.replace("0.6", "0.7") + content,
}


@pytest.mark.parametrize("form", SAVED)
def test_files_saved_another_way_read_the_same(folder, form):
    for path in folder.iterdir():
        if form != "a title line" or path.suffix == ".log":
            write(path, SAVED[form](text(path.name)))
    trace = opgap.load(folder)
    assert work(trace, "name", "op_type", "dur_ns") == work(opgap.load(TRTEXEC), "name", "op_type", "dur_ns")
    assert trace.sources[0].settings["chip"] == "Synthetic GPU"
    assert ("several_runs" in codes(trace)) == (form == "joined sessions")


@pytest.mark.parametrize(
    ("name", "lost", "left"), [("times.json", 40, 21), ("profile.json", 160, 2), ("trtexec.log", 240, 5)]
)
def test_a_cut_file_keeps_its_whole_rows_and_says_so(tmp_path, name, lost, left):
    trace = opgap.load(write(tmp_path / name, text(name)[:-lost]))
    assert "cut_off" in codes(trace)
    assert len(work(trace)) == left


def test_names_are_written_without_escaping(tmp_path):
    trace = opgap.load(write(tmp_path / "p", text("profile.json").replace("/head/pool", 'a "b" \\c')))
    assert work(trace)[-1][0] == 'a "b" \\c/GlobalAveragePool'


def test_files_of_another_session_are_not_joined(folder):
    edit(folder / "layers.json", '"Name": "/head/pool', '"Name": "/other/pool')
    edit(folder / "trtexec.log", "mean = 1 ms", "mean = 2 ms")
    trace = opgap.load(folder)
    assert sum(note.code == "other_session_file" for note in trace.diagnostics) == 2
    assert not trace.signatures
    assert "chip" not in trace.sources[0].settings


def test_sessions_in_one_folder_are_paired_by_name(tmp_path):
    for session in ("fp16", "int8"):
        for name in ("times.json", "profile.json", "layers.json"):
            write(tmp_path / f"{session}_{name}", text(name))
    trace = opgap.load(tmp_path)
    assert (len(trace.sources), len(trace.devices), trace.tensors.height) == (2, 4, 6)


def test_what_has_no_times_is_refused_with_the_next_step(tmp_path):
    with pytest.raises(opgap.InputError, match="--exportProfile"):
        opgap.load(TRTEXEC / "layers.json")
    with pytest.raises(opgap.InputError, match="other text before it"):
        opgap.load(write(tmp_path / "titled", "My run\n" + text("times.json")))
    with pytest.raises(opgap.InputError, match="lists no layer"):
        opgap.load(write(tmp_path / "profile", '[\n  { "count" : 0 }\n]\n'))
    with pytest.raises(opgap.InputError, match="failed before"):
        opgap.load(write(tmp_path / "log", "&&&& RUNNING TensorRT.trtexec\n&&&& FAILED TensorRT.trtexec\n"))
    with pytest.raises(opgap.InputError, match=r"\[0\]\.computeMs"):
        opgap.load(write(tmp_path / "times", json.dumps([query(0, 0.1, -1)])))


def test_queries_of_two_streams_overlap(tmp_path):
    trace = opgap.load(write(tmp_path / "times", json.dumps([query(200 + step / 2, 0.01) for step in range(6)])))
    assert_budget_is_whole(trace)
    gpu = device(trace)
    assert (gpu["runs"]["concurrent"], gpu["runs"]["p50_ns"], gpu["budget_ns"]["compute"]) == (True, 10**6, 3_500_000)


@pytest.mark.parametrize(("count", "code"), [(6, "blocking_enqueue"), (10, "long_enqueue")])
def test_a_long_enqueue_waits_only_if_these_queries_were_profiled(tmp_path, count, code):
    write(tmp_path / "times.json", json.dumps([query(200 + step * 1.1, 1.05) for step in range(6)]))
    write(tmp_path / "profile.json", text("profile.json").replace('"count" : 10', f'"count" : {count}'))
    assert codes(opgap.load(tmp_path)) & {"blocking_enqueue", "long_enqueue"} == {code}


@pytest.mark.parametrize(
    ("case", "queries", "timed", "compute_ms", "span_ms", "layer_count", "layers_ns", "reformat_ns"),
    [
        ("rtx3090-resnet50-fp32", 263, 248, 3024.409, 3024.773, 103, 12_399_744, 330_624),
        ("a100-resnet18-int8", 3614, 3392, 2992.611, 3001.757, 37, 1_095_680, 278_528),
        ("jetson-trt7-swapped", 1013, 958, 2925.752, 3005.16, 58, 3_031_928, None),
    ],
)
def test_real_sessions(case, queries, timed, compute_ms, span_ms, layer_count, layers_ns, reformat_ns):
    path = corpus(f"trtexec/{case}")
    trace = opgap.load(path)
    counts = {note.code: note.count for note in trace.diagnostics}
    assert (device(trace)["runs"]["count"], counts["warm_up_queries"]) == (queries, queries - timed)
    steady = device(opgap.load(path, runs=f"{queries - timed + 1}-"))
    assert round(steady["budget_ns"]["compute"] / 1e6, 3) == compute_ms
    assert steady["window_ns"] / 1e6 == pytest.approx(span_ms, abs=0.01)  # the last digit of a start
    assert layers(trace).height + counts.get("nodes_without_time", 0) == layer_count
    assert layers(trace)["dur_ns"].sum() == pytest.approx(layers_ns, abs=3)  # each is rounded to a nanosecond
    if reformat_ns:
        assert layers(trace).filter(op_type="Reformat")["dur_ns"].sum() == reformat_ns


@pytest.mark.parametrize(("name", "code"), [("", "blocking_enqueue"), ("times.json", "long_enqueue")])
def test_the_host_is_not_blamed_for_a_blocking_enqueue(name, code):
    trace = opgap.load(corpus("trtexec/jetson-trt7-swapped") / name)
    assert {code, "swapped_times"} <= codes(trace)
    assert "gaps_estimated" not in codes(trace)
    gpu = device(trace)
    assert "launch" not in gpu["causes_ns"]
    assert not gpu["activities_ns"].get("launch")
    assert gpu["budget_ns"]["host_overhead"] < 0.005 * gpu["window_ns"]
    assert set(findings(trace)) <= {"slow-run", "warmup"}
    enqueues = trace.spans.filter(pl.col("run") > 55, name="enqueue")
    assert enqueues["dur_ns"].median() == pytest.approx(3_054_930, abs=10_000)


def test_real_logs():
    table = opgap.load(corpus("trtexec/h100-console-10.16/dump-profile.log"))
    assert (layers(table).height, table.sources[0].settings["profiled_queries"]) == (15, "18362")
    assert round(layers(table)["dur_ns"].sum() / 1e6, 4) == 0.0833
    summary = opgap.load(corpus("trtexec/h100-console-10.16/summary-only.log"))
    assert device(summary)["budget_ns"]["compute"] == 35_959
    stated = arguments(summary, name="engine")
    assert (stated["throughput"], stated["total_compute"], stated["walltime"]) == (
        "15374.3 qps",
        "1.6586 s",
        "3.00013 s",
    )
    assert stated["mean_enqueue_ns"] == pytest.approx(27_168.5, abs=0.5)
    old = opgap.load(corpus("trtexec/jetson-trt7-swapped/console.txt"))
    assert work(old, "name", "dur_ns") == [("engine", 3_054_020), ("H2D and D2H", 3_114_100 - 3_054_020)]
    assert not opgap.load(corpus("trtexec/h100-console-10.16")).signatures
