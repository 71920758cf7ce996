"""The PyTorch profiler's (Kineto's) Chrome trace."""

import re

from opgap._model.options import ReadOptions
from opgap._model.trace import Trace
from opgap._readers.capture.files import Capture, File
from opgap._readers.reader import Guess, Reader

_HEADER_KEY = re.compile(r'"(schemaVersion|deviceProperties|distributedInfo)"\s*:')
# Other tools use some of these too. The capitalised ones are those of older releases.
_CATEGORY = re.compile(
    r'"cat"\s*:\s*" *(cpu_op|user_annotation|python_function|cuda_runtime|cuda_driver|kernel|gpu_memcpy|gpu_memset'
    r'|mtia_\w+|xpu_runtime|hpu_op|privateuse1_runtime|Operator|Runtime|Kernel|Memcpy|Memset) *"'
)
_CUDA_CATEGORY = re.compile(r'"cat"\s*:\s*" *(cuda_runtime|gpu_memcpy) *"')
_EXTERNAL_ID = re.compile(r'"External id"\s*:')
_CORRELATION = re.compile(r'"correlation"\s*:')


def detect(file: File) -> str | Guess | None:
    head = file.head
    header_keys = set(_HEADER_KEY.findall(head))
    if {"schemaVersion", "deviceProperties"} <= header_keys:
        return "trace"
    if '"traceEvents"' not in head and '"ph"' not in head:
        return None
    has_category = _CATEGORY.search(head)
    if has_category and (header_keys or _EXTERNAL_ID.search(head)):
        return "trace"
    # A script that filters a trace may keep only its header, or only the GPU's events.
    if header_keys or _CUDA_CATEGORY.search(head) or (has_category and _CORRELATION.search(head)):
        return Guess("trace")
    return None


def read(capture: Capture, options: ReadOptions) -> Trace:
    from opgap._readers.kineto import trace

    return trace.read(capture, options)


READER = Reader(
    format="kineto",
    title="PyTorch profiler",
    how_to_capture='Run the model within torch.profiler.profile(), then call export_chrome_trace("trace.json").',
    detect=detect,
    read=read,
    assume=lambda _: "trace",
    suffixes=(".json", ".pt", ".trace"),
    usual_name=r"\.pt\.trace\.",
    advice={
        "launch": (
            'Replay the launches as a graph, as torch.compile(mode="reduce-overhead") does on CUDA and ROCm, '
            "or raise the batch size."
        ),
        "dispatch": "Fuse the small operators with torch.compile, unless they are compiled, or raise the batch size.",
        "start-up": (
            "Pay it before real traffic, with one warm-up inference. To see the cost of every inference, profile "
            "after that one, with schedule(warmup=1, ...) and profiler.step()."
        ),
        "sync": (
            "Keep .item(), .cpu(), nonzero() and tests of a tensor's value out of the loop. "
            "Copy from pinned memory, with non_blocking=True."
        ),
        "memory": "Keep shapes fixed so that the allocator reuses its blocks, and call no empty_cache() in the loop.",
        "load": "This should happen once. Keep shapes fixed; TORCH_LOGS=recompiles tells why it compiles again.",
        "data": "Prepare the next batch meanwhile: give the DataLoader more num_workers, and pin_memory=True.",
        "unknown-host": "Profile with with_stack=True, or mark steps with record_function, to see what the host did.",
    },
)
