"""ONNX Runtime's JSON profile."""

import re

from opgap._model.builder import Builder
from opgap._model.options import ReadOptions
from opgap._model.trace import Trace
from opgap._readers.capture.files import Capture, File
from opgap._readers.reader import Guess, Reader

_CATEGORY = re.compile(r'"cat"\s*:\s*"(?:Session|Node)"')
_OWN_NAME = re.compile(
    r'"(?:model_run|model_loading_\w+|session_initialization|profile_truncated|\w+Executor::Execute)"'
    r'|(?:_kernel_time|_fence_before|_fence_after|ExecutionProvider)"'
)
# ONNX Runtime's spacing, which tells a file that is cut off before its first name.
_OWN_SPACING = re.compile(r'\{"cat" : "(?:Session|Node)","pid" :')
# Other programs might use these keys too.
_USUAL_KEY = re.compile(r'"(?:op_name|provider|node_index|graph_index|output_size|input_type_shape)"\s*:')

_ADVICE = {
    "launch": (
        "Raise the batch size. With fixed shapes and no node on the CPU, capture the graph if the provider can: "
        "enable_cuda_graph on CUDA, enableGraphCapture on WebGPU."
    ),
    "dispatch": "Raise the batch size, or simplify Loop bodies. If you lowered graph_optimization_level, raise it.",
    "sync": (
        "A Memcpy node waits for the device. Replace the nodes that run on the CPU beside it, "
        "or bind inputs and outputs on the device with IOBinding."
    ),
    "load": "Create the session once, outside the loop, and keep it.",
    "unknown-host": "Record with opgap.OnnxRuntimeRecorder, and name your own steps with its span().",
    "setup": "Bind inputs on the device with IOBinding, so that a run copies nothing first.",
    "teardown": "Bind outputs with IOBinding, so that a run neither allocates nor copies them.",
    "unattributed": "The kernels have no link to their nodes. Profile with release 1.14 or later to learn it.",
    "warmup-on-device": "Run one inference at start-up. If the provider compiles the model, also turn on its cache.",
    "cpu-fallback": (
        "Log at verbose level to see why the provider refused these nodes, then replace them or their types."
    ),
}


def detect(file: File) -> str | Guess | None:
    head = file.head
    if not _CATEGORY.search(head):
        return None
    if _OWN_SPACING.search(head) or _OWN_NAME.search(head):
        return "profile"
    if _USUAL_KEY.search(head):
        return Guess("profile")
    return None


def refuse(file: File) -> str | None:
    if file.path.suffix == ".onnx":
        return "this is a model, not a profile. Profile it with `opgap record`."
    return None


def read(capture: Capture, options: ReadOptions) -> Trace:
    from opgap._readers.onnxruntime.profile import read_profile
    from opgap._readers.onnxruntime.skipping import stand_ins

    builder = Builder(capture.label, capture.format)
    file = capture.files("profile")[0]
    read_profile(file, builder, options.arguments, stand_ins(file, options))
    return builder.finish(keep_zero=True)


READER = Reader(
    format="onnxruntime",
    title="ONNX Runtime",
    how_to_capture="Set SessionOptions.enable_profiling = True, run the model, then call session.end_profiling().",
    detect=detect,
    read=read,
    suffixes=(".json", ".onnx"),
    refuse=refuse,
    advice=_ADVICE,
    usual_name=r"profil|\d\d-\d\d-\d\d",
)
