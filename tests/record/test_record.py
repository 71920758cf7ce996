"""The recorders and `opgap record`, on the real runtimes."""

import itertools
import queue
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import opgap
from opgap._model.builder import Builder
from opgap._record import suite
from opgap._record.openvino import import_openvino
from opgap._record.openvino.nodes import node_times
from opgap._system.resources import optional
from tests.support import HANG_SECONDS
from tests.support.checks import arguments, assert_budget_is_whole, assert_round_trip, codes, device
from tests.support.make import write
from tests.support.paths import minilm

MS = 1_000_000
CLOCK_STEP = MS  # clocks and sleeps are no finer than this on every platform
RUNTIMES = ("onnxruntime", "openvino")
FEED = {"input": np.random.default_rng(1).standard_normal((1, 3, 96, 96), np.float32)}


def _compiled(name="conv2d", **config):
    core = import_openvino().Core()
    return core.compile_model(core.read_model(suite.build(name)), "CPU", {"PERF_COUNT": "YES", **config})


def _recorder(runtime, output=None):
    """A recorder, its way to run FEED, and the result without it."""
    if runtime == "openvino":
        recorder = opgap.OpenVINORecorder(_compiled(), output)
        return recorder, lambda: recorder(FEED), _compiled()(FEED)
    recorder = opgap.OnnxRuntimeRecorder(suite.build("conv2d"), output)
    plain = optional("onnxruntime", "onnxruntime").InferenceSession(suite.build("conv2d"))
    return recorder, lambda: recorder.run(None, FEED), plain.run(None, FEED)


def _longest_idle_gap(trace, after_run):
    """Between this run and the next, as its start and its length."""
    starts = trace.spans.filter(kind="run")["start_ns"].sort()
    between = pl.col("start_ns").is_between(starts[after_run - 1], starts[after_run])
    return trace.spans.filter(between, cause="between_runs").sort("dur_ns").select("start_ns", "dur_ns").row(-1)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_sleep_is_idle_and_a_region_is_that_region(runtime, engine, tmp_path):
    """A busy machine can only stretch things, so each time lies between its sleep and clock readings around it."""
    recorder, run, expected = _recorder(runtime)
    with recorder:
        wall_start = time.time_ns()
        first_start = time.perf_counter_ns()
        result = run()
        wall_first_end = time.time_ns()
        time.sleep(0.3)
        second_start = time.perf_counter_ns()
        run()
        second_end = time.perf_counter_ns()
        with recorder.span("preprocess"):
            time.sleep(0.2)
        third_start = time.perf_counter_ns()
        run()
        third_end = time.perf_counter_ns()
    assert type(result) is type(expected)
    assert np.array_equal(result[0], expected[0])
    trace = recorder.trace

    _, first_idle = _longest_idle_gap(trace, after_run=1)
    assert 300 * MS - CLOCK_STEP <= first_idle <= second_end - first_start
    second_idle_start, second_idle = _longest_idle_gap(trace, after_run=2)
    assert 200 * MS - CLOCK_STEP <= second_idle <= third_end - second_start

    (region,) = device(trace)["regions"]
    assert region["name"] == "preprocess"
    assert 200 * MS - CLOCK_STEP <= region["total_ns"] <= third_start - second_end
    # A gap is named after a region that covers most of it, which it does unless the machine stalled elsewhere.
    named_after = arguments(trace, cause="between_runs", start_ns=second_idle_start).get("host_call")
    if 2 * (region["total_ns"] - CLOCK_STEP) > second_idle:
        assert named_after == "preprocess"

    source = trace.sources[0]
    error = source.clock_error_ns + CLOCK_STEP
    first_run = trace.spans.filter(kind="run")["start_ns"].min()
    assert wall_start - error <= source.origin_ns + first_run <= wall_first_end + error
    assert any("/block0/Relu" in node.originals for node in source.graph)
    assert_budget_is_whole(trace)
    assert_round_trip(engine, trace, tmp_path)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_what_was_recorded_is_kept_when_the_loop_raises(runtime, tmp_path):
    recorder, run, _ = _recorder(runtime, tmp_path / "kept.opgap.json")
    with pytest.raises(ZeroDivisionError), recorder:
        len(run()) / 0
    assert device(opgap.load(tmp_path / "kept.opgap.json"))["runs"]["count"] == 1


def test_recordings_of_two_runtimes_merge_in_the_order_that_they_ran():
    (first, run_first, _), (second, run_second, _) = map(_recorder, RUNTIMES)
    for run in (run_first, run_second, run_first):
        run()
        time.sleep(0.01)
    merged = opgap.merge([first.trace, second.trace])
    assert merged.alignment.method == "clock"
    assert merged.spans.filter(kind="run").sort("start_ns")["source"].to_list() == [
        "onnxruntime",
        "openvino",
        "onnxruntime",
    ]


def test_outputs_are_not_overwritten_by_the_next_inference():
    recorder = opgap.OpenVINORecorder(_compiled().create_infer_request())
    kept = recorder.infer(FEED)[0]
    copy = kept.copy()
    recorder.infer({"input": -FEED["input"]})
    assert np.array_equal(kept, copy)


def test_each_inferences_node_times_are_recovered_within_their_bound():
    """The true times are known here, and OpenVINO's rounding is applied to their means."""
    true = np.random.default_rng(0).integers(100_000, 900_000, (200, 12))
    means = np.cumsum(true, axis=0) // np.arange(1, 201)[:, None] // 1000 * 1000
    builder = Builder("test", "openvino")
    found = node_times(means, true.sum(axis=1) + 10**6, means=True, fresh=True, streams=1, builder=builder)
    assert found.exact == 50
    assert (np.abs(found.times - true)[:50] < found.error_ns[:, None]).all()
    assert found.times[50:].mean(axis=0) == pytest.approx(true[50:].mean(axis=0), rel=0.02)


def test_recovered_times_sum_to_the_real_counters():
    request = _compiled().create_infer_request()
    with opgap.OpenVINORecorder(request) as recorder:
        for _ in range(5):
            recorder.infer(FEED)
    mean = sum(info.real_time // timedelta(microseconds=1) for info in request.profiling_info) * 1000
    # The counters are whole microseconds, so in inference n each node is good to n of them.
    rounding = len(request.profiling_info) * (1 + 2 + 3 + 4 + 5) * 1000
    assert device(recorder.trace)["budget_ns"]["compute"] == pytest.approx(5 * mean, abs=rounding)
    assert {"input", "output", "profiler"} <= device(recorder.trace)["causes_ns"].keys()


@pytest.mark.parametrize(
    ("used", "streams", "runs", "code"),
    [
        (True, 1, 3, "node_times_are_means"),
        (False, 2, 3, "node_times_are_means"),
        (False, 1, 70, "node_times_averaged"),
    ],
)
def test_where_differencing_stops_holding_the_times_are_marked_as_estimates(used, streams, runs, code):
    compiled = _compiled(NUM_STREAMS=streams)
    if compiled.get_property("NUM_STREAMS") != streams:
        pytest.skip("this machine has one core")
    if used:
        compiled(FEED)
    with opgap.OpenVINORecorder(compiled) as recorder:
        for _ in range(runs):
            recorder(FEED)
    assert code in codes(recorder.trace)
    assert set(recorder.trace.spans.filter(kind="compute", run=runs)["basis"]) == {"estimated"}


def test_every_request_of_a_queue_is_recorded_and_reaches_its_callback():
    queue = import_openvino().AsyncInferQueue(_compiled("dense-256", NUM_STREAMS=1, INFERENCE_NUM_THREADS=1), 4)
    seen = []
    with opgap.OpenVINORecorder(queue) as recorder:
        recorder.set_callback(lambda request, number: seen.append((number, request.get_output_tensor().shape[0])))
        for number in range(24):
            recorder.start_async([np.ones((256, 256), np.float32)], number)
        recorder.wait_all()
    assert sorted(seen) == [(number, 256) for number in range(24)]
    assert_budget_is_whole(recorder.trace)
    assert device(recorder.trace)["runs"]["count"] == 24


def test_a_model_without_counters_is_refused_at_once():
    with pytest.raises(opgap.InputError, match="PERF_COUNT"):
        opgap.OpenVINORecorder(_compiled(PERF_COUNT="NO"))


@pytest.mark.parametrize("model", ["attention", "minilm"])
def test_only_the_first_inference_and_each_new_shape_can_carry_their_cause(model):
    """Whether they take longer is up to the machine. test_openvino_timeline.py has the amounts."""
    path, shape = "builtin:attention", "1x{}x256"
    if model == "minilm":
        path, shape = minilm(), "1x{}"

    def runs_with(trace, cause):
        return set(trace.spans.filter(cause=cause)["run"])

    dynamic = opgap.record(
        path, runtime="openvino", shapes=[shape.format(n) for n in (32, 48, 16)], iterations=15, threads=1
    )
    shapes = {run: arguments(dynamic, kind="run", run=run)["input_shapes"] for run in range(1, 16)}
    assert [run for run in range(2, 16) if shapes[run] != shapes[run - 1]] == [6, 11]
    assert runs_with(dynamic, "warmup") <= {1}
    assert runs_with(dynamic, "shape_change") <= {6, 11}
    static = opgap.record(path, runtime="openvino", reshape=[shape.format(32)], iterations=15, threads=1)
    assert runs_with(static, "shape_change") == set()


def test_what_profiling_adds_to_a_run_is_put_down_to_the_profiler(monkeypatch):
    # By this clock, every run without the profiler takes 1 ns.
    monkeypatch.setattr("opgap._record.command.now", itertools.count().__next__)
    summary = opgap.summarize(opgap.record("builtin:chain", runtime="onnxruntime", threads=1, iterations=3))
    (cpu,) = summary["devices"]
    assert cpu["runs"]["unprofiled_p50_ns"] == 1
    assert cpu["causes_ns"]["profiler"] > 0
    assert "Unprofiled, a run takes" in str(summary)


@pytest.mark.parametrize("name", suite.NAMES)
def test_every_suite_model_records_on_both_runtimes_and_compares(name, cli, tmp_path):
    for runtime in RUNTIMES:
        assert cli("record", f"builtin:{name}", "--runtime", runtime, "-n", 4, "--threads", 1, "-q").status == 0
    outputs = sorted(tmp_path.iterdir())
    assert [path.name for path in outputs] == [f"{name}-{runtime}.opgap.json" for runtime in RUNTIMES]
    diff = opgap.diff(*outputs)
    operators = diff["devices"][0]["operators"]
    assert diff["headline"]["subject"] == "unprofiled"
    assert diff["after"]["settings"]["threads"] == "1"
    assert operators["changed"], "no operator of one runtime was matched with one of the other"


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_integer_inputs_are_generated_within_range_and_real_ones_are_used(runtime, tmp_path):
    from onnx import TensorProto, helper, numpy_helper

    table = numpy_helper.from_array(np.ones((2, 4096), np.float32), "table")
    given = helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", "length"])
    nodes = [helper.make_node("Gather", ["table", "ids"], ["y"], name="lookup")]
    graph = helper.make_graph(
        nodes, "g", [given], [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)], [table]
    )
    model = write(
        tmp_path / "m.onnx",
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString(),
    )
    np.savez(tmp_path / "real.npz", ids=np.zeros((3, 5), np.int32))

    def fed(**keywords):
        return opgap.record(model, runtime=runtime, iterations=2, **keywords).sources[0].settings["input_shapes"]

    assert fed() == "[1,32]"
    assert fed(inputs=tmp_path / "real.npz") == "[3,5]"
    assert fed(reshape=["ids=2x1..16"]) == "[2,16]"
    with pytest.raises(opgap.UsageError, match=r"takes 1x1\.\.16, not 1x17"):
        fed(reshape=["ids=1x1..16"], shapes=["ids=1x17"])


def test_options_reach_the_runtimes(tmp_path):
    opgap.record("builtin:dense", runtime="openvino", iterations=1, config={"CACHE_DIR": str(tmp_path)})
    assert list(tmp_path.glob("*.blob"))
    unfused = opgap.record(
        "builtin:dense", runtime="onnxruntime", iterations=1, config={"graph_optimization_level": "ORT_DISABLE_ALL"}
    )
    assert "Relu" in unfused.spans["op_type"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_it_prints_the_latency_without_the_profiler(cli, runtime):
    printed = cli("record", "builtin:dense", "--runtime", runtime, "-n", 4, "--threads", 1).out
    assert re.search(r"Latency: .*\(unprofiled p50\)", printed, re.DOTALL)


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize(
    "arguments",
    [["broken.onnx"], ["builtin:dense", "--device", "NOPE"], ["builtin:dense", "--config", "NOPE=1"], ["builtin:nope"]],
)
def test_a_wrong_model_or_option_is_one_line_and_leaves_nothing(cli, tmp_path, runtime, arguments):
    write(tmp_path / "broken.onnx", "no model")
    done = cli("record", *arguments, "--runtime", runtime)
    assert done.status in (1, 2)
    assert done.err.count("\n") == 1
    assert len(list(tmp_path.iterdir())) == 1


def test_openvino_is_imported_with_its_telemetry_off(monkeypatch):
    import os

    seen = {}
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.delenv("OPENVINO_TELEMETRY_OPTOUT")
    monkeypatch.setattr("importlib.import_module", lambda _: seen.update(os.environ))
    import_openvino()
    assert seen["OPENVINO_TELEMETRY_OPTOUT"] == "1"
    assert seen["CI"] == "true"
    assert "CI" not in os.environ


def test_a_request_made_by_the_recorder_is_recorded():
    with opgap.OpenVINORecorder(_compiled()) as recorder:
        request = recorder.create_infer_request()
        request.infer(FEED)
        request.start_async(FEED)
        request.wait()
    assert device(recorder.trace)["runs"]["count"] == 2


def test_a_models_external_weights_are_left_as_they_were(tmp_path):
    onnx = optional("onnx", "onnx")
    path, weights = tmp_path / "model.onnx", tmp_path / "weights.bin"
    onnx.save(onnx.load_from_string(suite.build("conv2d")), path, save_as_external_data=True, location=weights.name)
    before = weights.read_bytes(), weights.stat().st_mtime_ns
    opgap.record(path, runtime="onnxruntime", iterations=2)
    assert (weights.read_bytes(), weights.stat().st_mtime_ns) == before
    assert set(tmp_path.iterdir()) == {path, weights}


def test_a_stateful_model_gives_the_same_results_under_the_recorder():
    openvino = import_openvino()
    ops, ones = openvino.opset13, np.ones((1, 50_000), np.float32)

    def results(wrap):
        given = ops.parameter(ones.shape, np.float32)
        total = ops.add(ops.read_value(ops.constant(0 * ones), "sum", np.float32, list(ones.shape)), given)
        graph = openvino.Model([ops.result(total)], [ops.assign(total, "sum")], [given])
        model = wrap(openvino.Core().compile_model(graph, "CPU", {"PERF_COUNT": "YES"}))
        with ThreadPoolExecutor(1) as elsewhere:
            found = [model(ones), elsewhere.submit(model, ones).result()]
        model.reset_state()
        return [result[0][0, 0] for result in (*found, model(ones), model.infer_new_request(ones))]

    assert results(opgap.OpenVINORecorder) == results(lambda model: model) == [1, 2, 1, 1]


@pytest.mark.parametrize("how", ["wait_for", "callback", "unwrapped"])
def test_an_asynchronous_inference_is_recorded_however_its_end_is_learnt(how):
    request, called = _compiled().create_infer_request(), queue.SimpleQueue()
    with opgap.OpenVINORecorder(request) as recorder:
        if how == "callback":
            recorder.set_callback(called.put, "mine")
        for _ in range(3):
            recorder.start_async(FEED)
            if how == "wait_for":
                assert recorder.wait_for(HANG_SECONDS * 1000)
            elif how == "callback":
                assert called.get(timeout=HANG_SECONDS) == "mine"
            request.wait()
    assert device(recorder.trace)["runs"]["count"] == 3


def test_a_plugin_may_have_no_counters_before_its_first_inference(monkeypatch):
    """As the NPU's has none. The CPU stands in for it."""
    request_type = import_openvino().InferRequest
    real = request_type.profiling_info

    def counters(request):
        if request.latency <= 0:
            raise RuntimeError("no inference has run")
        return real.__get__(request)

    monkeypatch.setattr(request_type, "profiling_info", property(counters))
    with opgap.OpenVINORecorder(_compiled()) as model:
        model(FEED)
    assert "node_times_are_means" not in codes(model.trace)


def test_a_provider_that_cannot_start_is_an_error_and_not_a_recording_of_the_cpu(cli, monkeypatch):
    runtime = optional("onnxruntime", "onnxruntime")
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"])
    monkeypatch.setattr("warnings.warn", lambda *_: None)
    done = cli("record", "builtin:dense", "--runtime", "onnxruntime", "--device", "cuda")
    assert done.status == 1
    assert "CUDAExecutionProvider could not start" in done.err


def test_a_refused_start_and_an_inference_in_flight_at_the_end_lose_nothing():
    with opgap.OpenVINORecorder(_compiled().create_infer_request()) as recorder:
        recorder.start_async(FEED)
        with pytest.raises(RuntimeError):
            recorder.start_async({"no such input": FEED["input"]})
    assert device(recorder.trace)["runs"]["count"] == 1
