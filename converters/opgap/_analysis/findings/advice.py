"""What to try, by finding or cause. A runtime's own wording replaces the general one."""

_GENERAL = {
    "launch": "Launch fewer, larger kernels: fuse operators, raise the batch size, or replay a captured graph.",
    "dispatch": "The operators are too small for the cost of calling them. Fuse them, or raise the batch size.",
    "setup": "Prepare inputs ahead of the run, and keep them on the device.",
    "teardown": "Keep outputs on the device, or overlap what follows the run with the next one.",
    "host-edges": "Reuse input and output buffers. In parallel mode, try sequential: waking threads counts here.",
    "input": "Pass inputs of the model's own type and layout, and share their memory instead of copying.",
    "output": "Share the outputs' memory instead of copying.",
    "unattributed": "Capture the host's launch times to learn it.",
    "starved": "Feed the device sooner: prepare the next input during a run, or keep several requests in flight.",
    "warmup": "Run one inference before real traffic, and leave it out of measurements.",
    "shape-change": "Pad inputs to a few fixed shapes, and run each once at start-up.",
    "slow-run": (
        "Open the marked run beside a usual one. If all its operators are slower, look for other load or throttling."
    ),
    "slow-shape": "Batch inputs of like size together, or cap their size, if the tail matters.",
    "hot-operator": "Tune this first: check its shapes and types with --op, and try a lower precision or a fused form.",
    "slow-dtype": "Cast to int32 or float16 before it, and back after it: its kernel for this type is a slow one.",
    "cpu-fallback": "Replace these operators, or their data types, with ones that the device supports.",
    "conversions": "Keep one data type and layout through the model, and keep tensors on the device between runs.",
    "vector-heavy": "Fuse the element-wise and normalization operators, so that the matrix cores wait less.",
    "low-utilization": "Give each core more work at a time: larger tiles, and double buffering.",
    "memory-bound": "Move less data: fuse it with its neighbours, use a smaller type, or double-buffer its loads.",
    "memory-headroom": "Try a larger batch, and compare with `opgap diff --batch-size`.",
    "exposed-communication": (
        "Overlap collectives with compute, or send less. They include waiting for peers, "
        "so merge all ranks and look at the last to arrive."
    ),
    "straggler": "Look at what that rank does before the marked collective: uneven data, a slower host, or more work.",
}
_BY_RUNTIME = {
    "onnxruntime": {
        "launch": (
            "Capture the graph (the provider option enable_cuda_graph, or the session entry "
            "ep.webgpuexecutionprovider.enableGraphCapture), or raise the batch size."
        ),
        "dispatch": "Set graph_optimization_level to ORT_ENABLE_ALL, simplify Loop bodies, or raise the batch size.",
        "setup": "Bind inputs on the device with IOBinding, so that a run copies nothing first.",
        "teardown": "Bind outputs with IOBinding, so that a run neither allocates nor copies them.",
        "unattributed": "The kernels have no link to their nodes. Profile with release 1.14 or later to learn it.",
        "warmup": "Run one inference at start-up. With TensorRT or QNN, also turn on the provider's engine cache.",
        "cpu-fallback": (
            "Log at verbose level to see why the provider refused these nodes, then replace them or their types."
        ),
    },
    "openvino": {
        "unattributed": "`opgap record` or opgap.OpenVINORecorder tells warm-up and changed shapes from the rest.",
        "input": "Pass arrays of the model's own type, with share_inputs=True.",
        "output": "Pass share_outputs=True, or read the output tensor in place.",
        "starved": "Keep requests in flight with an AsyncInferQueue, and speed up whatever feeds it.",
        "warmup": "Run one inference at start-up, and set CACHE_DIR. A dynamic model also gains from --reshape.",
        "shape-change": "Make the model static with model.reshape() (--reshape), and pad inputs to that shape.",
    },
    "msprof": {
        "launch": (
            "Use graph mode, fuse small operators, or raise the batch size. "
            "If torch_npu must stay in eager mode, try TASK_QUEUE_ENABLE=2."
        ),
        "unattributed": (
            "The host's launch times tell it: they are in the timeline or database of a capture with API tracing on."
        ),
        "cpu-fallback": (
            "AI CPU kernels are usually chosen for a type such as int64 or float64. Cast to int32 or float16."
        ),
        "conversions": "TransData and Cast come from mixed formats and types. Keep one of each through the model.",
    },
    "kineto": {
        "launch": "Use CUDA graphs or torch.compile, avoid calls that synchronize, or raise the batch size.",
        "setup": "Load data in workers, into pinned memory, so that a step starts with its input ready.",
    },
}


def advice(topic: str, runtime: str) -> str:
    return _BY_RUNTIME.get(runtime, {}).get(topic) or _GENERAL[topic]
