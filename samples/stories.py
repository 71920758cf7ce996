"""The synthetic msProf captures. Each is built around the figures of one question that users ask."""

import json
from pathlib import Path

from samples.synthetic import KERNEL_COLUMNS, Kernel, write_iterations, write_kernels, write_memory, write_timeline

US, MS = 1_000, 1_000_000
VECTOR = "AI_VECTOR_CORE"
# A name, a type, a core, and its share of the network's time.
NETWORK = [
    ("embed/Conv", "Conv2D", "AI_CORE", 0.20),
    ("block0/qkv/MatMul", "MatMulV2", "AI_CORE", 0.18),
    ("block0/attention/Softmax", "SoftmaxV2", VECTOR, 0.08),
    ("block0/mlp/MatMul", "MatMulV2", "AI_CORE", 0.22),
    ("block0/mlp/Gelu", "Gelu", VECTOR, 0.07),
    ("block0/norm/LayerNorm", "LayerNorm", VECTOR, 0.05),
    ("head/MatMul", "MatMulV2", "AI_CORE", 0.20),
]
_WOBBLE = (0, 4, -3, 2, -4, 0, 3, -2)  # thousandths by which iterations differ


def _graph_capture(folder: Path, iterations: list[list[Kernel]]) -> Path:
    output = folder / "mindstudio_profiler_output"
    write_kernels(output / "op_summary_20260101000000.csv", [kernel for kernels in iterations for kernel in kernels])
    write_iterations(
        output / "step_trace_20260101000000.csv", [(kernels[0].start, kernels[-1].end) for kernels in iterations]
    )
    return output


def _iteration(start: int, length: int, computing: float, batch: int = 1) -> list[Kernel]:
    """The network in graph mode, with equal gaps between its kernels."""
    durations = [round(length * computing * share) for *_, share in NETWORK]
    gap = (length - sum(durations)) // (len(NETWORK) - 1)
    kernels = []
    for task, ((name, op_type, core, _), dur) in enumerate(zip(NETWORK, durations, strict=True)):
        kernels.append(Kernel(name, op_type, start, dur, core, shape=f"{batch},197,768", model=1, task=task))
        start += dur + gap
    return kernels


def two_iterations(folder: Path) -> None:
    """Each is 75 % computing and 25 % free. The pause between them hides that in the whole."""
    _graph_capture(folder, [_iteration(0, 24 * MS, 0.75), _iteration(224 * MS, 24 * MS, 0.75)])


def batch(folder: Path, size: int, samples_per_second: int, megabytes: int, computing: float) -> None:
    length = round(size / samples_per_second * 1e9)
    iterations, start = [], 0
    for wobble in _WOBBLE:
        iterations.append(_iteration(start, length + length * wobble // 1000, computing, size))
        start = iterations[-1][-1].end + 200 * US
    output = _graph_capture(folder, iterations)
    write_memory(
        output / "npu_mem_20260101000000.csv", [(0, megabytes * 3 // 4), (length, megabytes), (start, megabytes)]
    )


def expand(folder: Path, *, with_casts: bool) -> None:
    """ExpandD on bool takes 36223.904 us. Between casts to and from int32, it takes 19.781 us."""
    steps = [("mask/ExpandD", "ExpandD", 36_223_904, "BOOL")]
    if with_casts:
        steps = [
            ("mask/Cast", "Cast", 6_120, "BOOL"),
            ("mask/ExpandD", "ExpandD", 19_781, "INT32"),
            ("mask/Cast_1", "Cast", 21_540, "INT32"),
        ]
    kernels, start = [], 0
    for name, op_type, dur, dtype in steps:
        kernels.append(
            Kernel(name, op_type, start, dur, VECTOR, dtype, "8,1,512,512", model=1, task=100 + len(kernels))
        )
        start += dur + 2 * US
    _graph_capture(folder, [kernels + _iteration(start, 3 * MS, 0.99)])


def vector_kernel(folder: Path, vec_ratio: float) -> None:
    """A custom kernel, called 8 times. Its vector pipe has the same work either way."""
    kernels, start = [], 0
    for wobble in _WOBBLE:
        dur = round(100 * US / vec_ratio) * (1000 + wobble) // 1000
        ratios = {"aiv_vec_ratio": round(vec_ratio + wobble / 1000, 3), "aiv_scalar_ratio": round(0.95 - vec_ratio, 3)}
        kernels.append(Kernel("AddCustom", "AddCustom", start, dur, VECTOR, shape="8,2048", ratios=ratios))
        start += dur + 2 * US
    write_kernels(folder / "op_summary.csv", kernels)


def ranks(folder: Path) -> None:
    """Two ranks in eager mode, for four steps. Rank 1's host is slow, so rank 0 waits for it at each all-reduce."""
    step_ns, think = 6 * MS, (40 * US, 520 * US)
    for rank in (0, 1):
        launches = []
        for step in range(4):
            host = device = step * step_ns + 300 * US
            for name, op_type, core, share in NETWORK:
                host += think[rank]
                start = max(host + 12 * US, device + 2 * US)
                kernel = Kernel(
                    f"aclnn{op_type}_{name.replace('/', '_')}_{op_type}",
                    op_type,
                    start,
                    round(2 * MS * share),
                    core,
                    device=rank,
                )
                launches.append((host, kernel))
                device = kernel.end
            start = max(host + 42 * US, device + 2 * US)
            end = step * step_ns + 5_200 * US
            launches.append(
                (
                    host + 30 * US,
                    Kernel(f"hcom_allReduce__1_{step}_1", "hcom_allReduce_", start, end - start, "HCCL", device=rank),
                )
            )
        capture = folder / f"rank{rank}_ascend_pt"
        write_kernels(
            capture / "ASCEND_PROFILER_OUTPUT" / "kernel_details.csv",
            [kernel for _, kernel in launches],
            KERNEL_COLUMNS,
        )
        steps = [(step * step_ns, step * step_ns + 5_400 * US) for step in range(4)]
        write_timeline(capture / "ASCEND_PROFILER_OUTPUT" / "trace_view.json", launches, steps)
        (capture / f"profiler_info_{rank}.json").write_text(json.dumps({"rank_id": rank}), encoding="utf-8")
        (capture / "profiler_metadata.json").write_text(
            json.dumps({"distributed_args": {"world_size": 2}}), encoding="utf-8"
        )


def write_all(folder: Path) -> None:
    two_iterations(folder / "two-iterations")
    batch(folder / "batch-4", 4, 174, megabytes=1_400, computing=0.8)
    batch(folder / "batch-1024", 1024, 1869, megabytes=26_000, computing=0.99)
    expand(folder / "expand-bool", with_casts=False)
    expand(folder / "expand-int32", with_casts=True)
    vector_kernel(folder / "low-vec-ratio", 0.639)
    vector_kernel(folder / "tuned-vec-ratio", 0.83)
    ranks(folder / "two-ranks")
