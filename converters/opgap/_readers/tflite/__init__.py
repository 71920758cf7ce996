"""LiteRT and TensorFlow Lite: the operator profile of `benchmark_model`, from its console or as CSV."""

from opgap._model.options import ReadOptions
from opgap._model.trace import Trace
from opgap._readers.capture.files import Capture
from opgap._readers.reader import Reader
from opgap._readers.tflite.sections import HOW_TO_CAPTURE, detect, refuse

_LESS_WORK = "less work: a smaller input, a narrower model, or int8 where it is not quantized yet"


def read(capture: Capture, options: ReadOptions) -> Trace:
    from opgap._readers.tflite import inference

    return inference.read(capture, options)


READER = Reader(
    format="tflite",
    title="LiteRT and TensorFlow Lite",
    how_to_capture=HOW_TO_CAPTURE,
    detect=detect,
    read=read,
    refuse=refuse,
    options=("--latency",),
    suffixes=(".csv", ".log", ".txt"),
    advice={
        "cpu-fallback": (
            "The delegate did not take these nodes. Replace them, or their data types, with ones that it supports, "
            "and convert again. --require_full_delegation=true fails while any is left."
        ),
        "hot-operator": (
            "A delegate's partition is many operators, which only that delegate's own profiler tells apart. "
            "For any other node, look for a cheaper form, or for a delegate that takes it."
        ),
        "hot-products": f"Tune this first. It needs a faster delegate, or {_LESS_WORK}.",
        "hot-products-on-cpu": f"Raise --num_threads, if there are free cores. Otherwise it needs {_LESS_WORK}.",
        "conversions": "Export the model channels-last (NHWC) and in one data type, so that the converter adds fewer.",
        # The tool times its warm-up apart, and feeds one shape.
        "unexplained-causes": "It may be the profiler's own work; nodes that it did not time; or time between nodes.",
        "unexplained-latency": (
            "Run again without --enable_op_profiling: if the latency falls, profiling took that time. "
            "For a large model, also raise --max_profiling_buffer_entries, as nodes beyond it are not timed."
        ),
    },
)
