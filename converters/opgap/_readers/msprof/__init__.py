"""Huawei Ascend's msProf and torch_npu exports.

`capture` finds the files. `tables`, `timeline` and `database` each read one form of them, and `assembly` combines
what they read.
"""

from opgap._model.options import ReadOptions
from opgap._model.trace import Trace
from opgap._readers.capture.files import Capture
from opgap._readers.msprof.arguments import METRIC_TITLES
from opgap._readers.msprof.call_names import activity_of
from opgap._readers.msprof.capture.detection import assume, detect, refuse
from opgap._readers.msprof.capture.layout import group, home
from opgap._readers.reader import Reader

__all__ = ["METRIC_TITLES", "READER", "activity_of"]

_ADVICE = {
    "launch": (
        "Use graph mode, fuse small operators, or raise the batch size. "
        "If torch_npu must stay in eager mode, try TASK_QUEUE_ENABLE=2."
    ),
    "unattributed": (
        "The host's launch times tell it: they are in the timeline or database of a capture with API tracing on."
    ),
    "sync": (
        "Take the synchronize out of the loop: .item(), .cpu() and printing a tensor each wait for the NPU. "
        "Keep results on it, copy with non_blocking=True, and see that ASCEND_LAUNCH_BLOCKING is not set."
    ),
    "memory": (
        "Allocate once and reuse the buffers. With torch_npu, do not call empty_cache() in the loop, "
        "and if shapes vary, try PYTORCH_NPU_ALLOC_CONF=expandable_segments:True."
    ),
    "load": (
        "This should happen once. Keep shapes fixed, and load models outside the loop. If torch_npu compiles operators "
        "for each shape, call torch.npu.set_compile_mode(jit_compile=False)."
    ),
    "data": (
        "Prepare the next input while the NPU works. With a DataLoader, raise num_workers, set pin_memory=True, "
        "and copy with non_blocking=True."
    ),
    "unknown-host": (
        "To learn what the host did, profile with torch_npu's CPU activity and with_stack=True, "
        "or mark your own steps with mstx."
    ),
    "exposed-communication": (
        "Merge all ranks: if one is late, `straggler` names it, and if none is, send less or overlap it with compute. "
        "If the capture has no communication.json, profiler level 1 writes it: it gives many collectives' transit time."
    ),
    "cpu-fallback": "AI CPU kernels are usually chosen for a type such as int64 or float64. Cast to int32 or float16.",
    "conversions": "TransData and Cast come from mixed formats and types. Keep one of each through the model.",
}


def read(capture: Capture, options: ReadOptions) -> Trace:
    from opgap._readers.msprof.assembly import reading

    return reading.read(capture, options)


READER = Reader(
    format="msprof",
    title="Ascend msProf",
    how_to_capture="Run `msprof --output=FOLDER PROGRAM`, or use torch_npu.profiler, and give the folder it writes.",
    detect=detect,
    read=read,
    assume=assume,
    suffixes=(".csv", ".json", ".db"),
    refuse=refuse,
    advice=_ADVICE,
    group=group,
    home=home,
    usual_name="op_summary|kernel_details|trace_view",
)
