"""Builds a fault, follows the advice of the first finding, and sets the real saving beside the predicted one."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

import opgap
from benchmarks.speed import Line
from opgap._record.onnxruntime import import_onnxruntime
from opgap._record.openvino import import_openvino

_RUNS = 12  # in a recording
_WIDEST = 64  # of the inputs whose width changes
_TURNS = 5  # for each repeat

Timing = Callable[[], float]  # does the work once, and gives the seconds that count


@dataclass(frozen=True)
class Trial:
    finding: str  # the one that should come first
    words: str  # of its advice, which the fix follows
    what: str
    trace: opgap.Trace
    faulty: Timing
    mended: Timing


def _timed(work: Callable[..., object], *arguments: object, **keywords: object) -> Timing:
    def timing() -> float:
        start = time.perf_counter()
        work(*arguments, **keywords)
        return time.perf_counter() - start

    return timing


def _values(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32) / 32


def _model(signature: str, nodes: Sequence[str], **weights: Any) -> bytes:
    """From ONNX's text form."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> trial {signature} {{{" ".join(nodes)}}}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return bytes(model.SerializeToString())


def _layers(count: int, width: int, rows: int | str) -> bytes:
    """A healthy network: equal layers, of which none stands out."""
    nodes = [f"m{layer} = MatMul(x{layer}, w) x{layer + 1} = Relu(m{layer})" for layer in range(count)]
    tensor = f"float[{rows}, {width}]"
    return _model(f"({tensor} x0) => ({tensor} x{count})", nodes, w=_values(width, width))


def _one_thread() -> Any:
    options = import_onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    return options


def _session(model: bytes) -> Any:
    return import_onnxruntime().InferenceSession(model, _one_thread())


def _compiled(model: bytes, *, counters: bool = False, shape: Sequence[int] = ()) -> Any:
    core = import_openvino().Core()
    network = core.read_model(model)
    if shape:
        network.reshape(list(shape))
    settings = {"PERF_COUNT": counters, "INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    return core.compile_model(network, "CPU", {**settings, "ENABLE_CPU_PINNING": False})


def _openvino_trace(model: bytes, inputs: Sequence[Any]) -> opgap.Trace:
    with opgap.OpenVINORecorder(_compiled(model, counters=True)) as recorder:
        for one in inputs:
            recorder(one)
    return recorder.trace


def _changed_model(finding: str, words: str, what: str, faulty: bytes, mended: bytes, given: Any) -> Trial:
    """A fault in the model itself, on ONNX Runtime."""
    feed = {"x": given}
    with opgap.OnnxRuntimeRecorder(faulty, sess_options=_one_thread()) as recorder:
        for _ in range(4 * _RUNS):
            recorder.run(None, feed)
    before, after = _session(faulty), _session(mended)
    expected, got = before.run(None, feed)[0], after.run(None, feed)[0]
    np.testing.assert_allclose(got, expected, atol=0.05 * np.abs(expected).max())
    return Trial(finding, words, what, recorder.trace, _timed(before.run, None, feed), _timed(after.run, None, feed))


def _starved() -> Trial:
    model, feed = _layers(4, 512, 256), {"x0": _values(256, 512)}

    def fetch() -> dict[str, Any]:
        time.sleep(0.005)  # as a wait for a camera or a disk does
        return feed

    with opgap.OnnxRuntimeRecorder(model, sess_options=_one_thread()) as recorder:
        for _ in range(_RUNS):
            with recorder.span("fetch"):
                fetch()
            recorder.run(None, feed)
    session = _session(model)

    def in_turn() -> None:
        session.run(None, feed)  # the finding counts only the fetches between runs
        for _ in range(_RUNS - 1):
            session.run(None, fetch())

    def overlapped() -> None:
        with ThreadPoolExecutor(1) as thread:
            fetches = [thread.submit(fetch) for _ in range(_RUNS - 1)]
            session.run(None, feed)
            for fetched in fetches:
                session.run(None, fetched.result())

    what = "fetch inputs in a thread"
    return Trial("starved", "another thread", what, recorder.trace, _timed(in_turn), _timed(overlapped))


def _warmup() -> Trial:
    model, given = _layers(20, 256, "rows"), _values(8, 256)

    def first_request(warm_ups: int) -> float:
        compiled = _compiled(model)
        for _ in range(warm_ups):
            compiled(given)
        return _timed(compiled, given)()

    first_request(0)  # the process's own first inference costs more, and cannot be repeated
    trace = _openvino_trace(model, [given] * 5)  # over many more, int8 would rightly save more than a warm-up
    what = "run once at start-up"
    return Trial("warmup", "one inference", what, trace, lambda: first_request(0), lambda: first_request(1))


def _changing_widths() -> tuple[bytes, list[Any]]:
    sides = (1, 3, 5, 7)  # each needs a kernel of its own for every width
    nodes = [
        f"c{n} = Conv<pads = {[side // 2] * 4}>(x{n}, w{side}) x{n + 1} = Relu(c{n})" for n, side in enumerate(sides)
    ]
    tensor = "float[1, 16, 2, width]"
    model = _model(
        f"({tensor} x0) => ({tensor} x4)", nodes, **{f"w{side}": _values(16, 16, side, side) for side in sides}
    )
    # The repeated one shows the usual cost. The others fall: a size that grows by one each run is taken for a KV cache.
    widths = [_WIDEST] * 6 + list(range(_WIDEST - 1, _WIDEST - 1 - _RUNS, -1))
    return model, [_values(1, 16, 2, width) for width in widths]


def _shapes_run_ahead() -> Trial:
    model, inputs = _changing_widths()

    def serve(at_start_up: Sequence[Any]) -> float:
        compiled = _compiled(model)  # anew, or it would remember the shapes
        for one in at_start_up:
            compiled(one)
        return sum(_timed(compiled, one)() for one in inputs[1:])

    trace, what = _openvino_trace(model, inputs), "run each shape at start-up"
    return Trial("shape-change", "once at start-up", what, trace, lambda: serve(inputs[:1]), lambda: serve(inputs))


def _shapes_padded() -> Trial:
    model, inputs = _changing_widths()

    def serve(prepare: Callable[[Any], Any], shape: Sequence[int] = ()) -> float:
        compiled = _compiled(model, shape=shape)
        compiled(prepare(inputs[0]))
        return sum(_timed(lambda given: compiled(prepare(given)), one)() for one in inputs[1:])

    def pad(given: Any) -> Any:
        padded = np.zeros((1, 16, 2, _WIDEST), np.float32)
        padded[..., : given.shape[-1]] = given
        return padded

    trace, what = _openvino_trace(model, inputs), "reshape the model and pad inputs"
    return Trial(
        "shape-change", "pad inputs", what, trace, lambda: serve(np.asarray), lambda: serve(pad, (1, 16, 2, _WIDEST))
    )


def _input_conversion() -> Trial:
    model = _model("(float[1, 3, 1024, 1024] x) => (float[1, 3, 1, 1] y)", ["y = GlobalAveragePool(x)"])
    right = _values(1, 3, 1024, 1024)
    wrong = right.astype(np.float64)
    trace, compiled = _openvino_trace(model, [wrong] * 4 * _RUNS), _compiled(model)
    mended = _timed(compiled, right, share_inputs=True)
    return Trial("host-bound", "own type", "pass float32, not float64", trace, _timed(compiled, wrong), mended)


def _tiny_nodes() -> Trial:
    nodes = [f"s{n} = Softmax(x{n}) x{n + 1} = MatMul(s{n}, w)" for n in range(150)]
    model = _model("(float[rows, 8] x0) => (float[rows, 8] x150)", nodes, w=_values(8, 8))
    given = _values(1, 8)
    trace = _openvino_trace(model, [given] * 40 * _RUNS)
    faulty, mended = _timed(_compiled(model), given), _timed(_compiled(model, shape=given.shape), given)
    return Trial("host-bound", "fixed shapes", "fix the shapes of 300 tiny nodes", trace, faulty, mended)


def _conversions() -> Trial:
    signature, needless, plain = "(float[64, 96, 64] x) => (float[64, 96, 64] y)", [], []
    # Each step is an operator of another type, so that none of them is hot.
    steps = [("x", "Relu", "a"), ("a", "Sqrt", "b"), ("b", "Neg", "c"), ("c", "Abs", "y")]
    for given, op_type, result in steps:
        plain.append(f"{result} = {op_type}({given})")
        needless.append(
            f"{given}1 = Cast<to = 11>({given}) {given}2 = {op_type}({given}1) {result} = Cast<to = 1>({given}2)"
        )
    faulty, mended = _model(signature, needless), _model(signature, plain)
    what = "drop the casts to float64 and back"
    return _changed_model("conversions", "one data type", what, faulty, mended, _values(64, 96, 64))


def _slow_dtype() -> Trial:
    signature, mask = "(bool[256, 256, 1] x) => (bool[256, 256, 64] y)", _values(64) > 0
    expanded = ["wide = Expand(x, shape) y = And(wide, mask)"]
    faulty = _model(signature, expanded, shape=np.array([256, 256, 64]), mask=mask)
    mended = _model(signature, ["y = And(x, mask)"], mask=mask)
    what = "broadcast instead of Expand on bool"
    return _changed_model("slow-dtype", "broadcast", what, faulty, mended, _values(256, 256, 1) > 0)


def _hot_operator() -> Trial:
    signature, weight = "(float[256, 1024] x) => (float[256, 1024] y)", _values(1024, 1024)
    faulty = _model(signature, ["a = Relu(x) b = MatMul(a, w) y = Softmax(b)"], w=weight)
    step = np.abs(weight).max() / 63  # seven bits, which no CPU's int8 kernel overflows on
    quantized = [
        "a = Relu(x) q, scale, zero = DynamicQuantizeLinear(a) i = MatMulInteger(q, w, zero)",
        "f = Cast<to = 1>(i) both = Mul(scale, step) b = Mul(f, both) y = Softmax(b)",
    ]
    mended = _model(signature, quantized, w=np.round(weight / step).astype(np.int8), step=np.array(step))
    what = "quantize the MatMul to int8"
    return _changed_model("hot-operator", "try int8", what, faulty, mended, _values(256, 1024))


_TRIALS = (
    _starved,
    _warmup,
    _shapes_run_ahead,
    _shapes_padded,
    _input_conversion,
    _tiny_nodes,
    _conversions,
    _slow_dtype,
    _hot_operator,
)


def _judged(trial: Trial, turns: int) -> Line:
    what = f"{trial.finding}, {trial.what}: real saving against predicted"
    findings = opgap.summarize(trial.trace)["findings"]
    # No trial builds slow runs, but other load on the machine does.
    nothing: dict[str, Any] = {"id": "none", "advice": ""}
    first = next((one for one in findings if one["id"] != "slow-run"), nothing)
    if first["id"] != trial.finding or trial.words not in first["advice"]:
        return what, float("nan"), 1, f"the first finding is {first['id']}, and its advice is: {first['advice']}"
    # A cost that recurs is predicted for one run, and any other for the whole recording. The timings match that.
    predicted = (first["saving_per_run_ns"] or first["saving_ns"]) / 1e6
    rounds = [(trial.faulty(), trial.mended()) for _ in range(turns)]  # in turn, so a busy moment hits both alike
    before, after = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
    real = before - after
    parts = f"predicted {predicted:.2f} ms, real {real:.2f} ms ({before:.2f} to {after:.2f} ms)"
    if first is not findings[0]:
        parts += "; slow-run came before it, so the machine may be busy"
    return what, real / predicted, None, parts


def advice(repeats: int) -> Iterator[Line]:
    for build in _TRIALS:
        yield _judged(build(), _TURNS * repeats)
