"""TensorRT's trtexec: its times, layer profile, layer information and console log."""

from opgap._model.options import ReadOptions
from opgap._model.trace import Trace
from opgap._readers.capture.files import Capture
from opgap._readers.reader import Reader
from opgap._readers.trtexec.detection import assume, detect, group, refuse

_GRAPH = "Run with --useCudaGraph, or raise the batch size."
_LOOK_CLOSER = "trtexec records no kernels: run it under `nsys profile` to see what the host and the GPU did."
_STEADY = "If they come after the warm-up, lock the GPU's clocks, and see that nothing else uses the GPU."
_WARM_UP = "trtexec leaves its warm-up out of its own figures. In your program, run some queries before real traffic."


def read(capture: Capture, options: ReadOptions) -> Trace:
    from opgap._readers.trtexec import assemble

    return assemble.read(capture, options)


READER = Reader(
    format="trtexec",
    title="TensorRT trtexec",
    how_to_capture=(
        "trtexec --onnx=MODEL --profilingVerbosity=detailed --separateProfileRun --exportTimes=times.json "
        "--exportProfile=profile.json --exportLayerInfo=layers.json > trtexec.log"
    ),
    detect=detect,
    read=read,
    assume=assume,
    group=group,
    refuse=refuse,
    suffixes=(".json", ".log", ".txt"),
    advice={
        "launch": _GRAPH,
        "slow-launch": f"One enqueue launches all of the engine's kernels. {_GRAPH}",
        "small-kernels": f"These layers are too short to fill the GPU. {_GRAPH}",
        "unattributed": _LOOK_CLOSER,
        "unexplained-causes": "It may be time between the layers; or that they were timed in a pass of their own.",
        "unexplained-latency": _LOOK_CLOSER,
        "unknown-host": _LOOK_CLOSER,
        "starved": "Leave out --idleTime if you set it. Otherwise try --useSpinWait, --useCudaGraph or more streams.",
        "warmup": _WARM_UP,
        "warmup-on-device": _WARM_UP,
        "slow-run": _STEADY,
        "stalled-call": _STEADY,
        "hot-operator": (
            "TensorRT has timed its tactics already, so change that part of the model. If it runs in FP32, try --fp16 "
            "or a model exported in a lower precision."
        ),
        "hot-products": "TensorRT has timed its tactics already. `--by shape` shows which layers cost the most.",
        "kernel-headroom": (
            "See `--by shape`. Try a larger batch, channels that are multiples of 32, or a higher "
            "--builderOptimizationLevel. No kernel reaches the limit itself, so expect a part of this."
        ),
        "memory-roof": "Faster arithmetic will not help. Keep these layers' tensors in a narrower type.",
        "conversions": (
            "TensorRT reformats between layers of different precision or layout. Give neighbours one precision, place "
            "Q/DQ nodes so that they fuse (on residual inputs too), and set --inputIOFormats and --outputIOFormats."
        ),
        "copies": (
            "Send narrower inputs and outputs (--inputIOFormats, --outputIOFormats). "
            "If your program keeps them on the GPU, measure without transfers (--noDataTransfers)."
        ),
    },
)
