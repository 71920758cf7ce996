"""Which device an execution provider stands for."""

import re
from collections.abc import Callable

CPU = "CPU"

# These compute on the host's cores before their call returns, so their node times are the work itself.
_ON_THE_HOST = {"cpu", "mkldnn", "dnnl", "xnnpack", "acl", "armnn", "nuphar", "ngraph", "zendnn"}
_TITLES = {
    "cuda": "CUDA",
    "dml": "DirectML",
    "js": "WebGPU",
    "rocm": "ROCm",
    "tensorrt": "TensorRT",
    "vitisai": "VitisAI",
    "webgpu": "WebGPU",
}
_ONE_GPU = (("TensorRT", "NvTensorRTRTX", "CUDA"), ("MIGraphX", "ROCm"))
_FUSED = re.compile(r"(Dml)FusedNode|(\w+?)ExecutionProvider_")


def device_of(provider: str) -> str:
    short = provider.removesuffix("ExecutionProvider") or provider or CPU
    return CPU if short.lower() in _ON_THE_HOST else _TITLES.get(short.lower(), short)


def sharing_a_gpu(devices: list[str | None]) -> Callable[[str], str]:
    """Kernels of these providers run on one GPU, so none is idle while another works."""
    present = ([name for name in family if name in devices] for family in _ONE_GPU)
    joint = {name: "+".join(names) for names in present for name in names}
    return lambda name: joint.get(name, name)


def device_in_names(names: list[str]) -> str:
    """The accelerator that a fused node's name gives away, else the CPU."""
    found = (device_of(match[1] or match[2]) for name in names if (match := _FUSED.match(name)))
    return next((device for device in found if device != CPU), CPU)
