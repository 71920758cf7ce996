"""What the OpenVINO recorder adds to MiniLM's loop, with counters on in both."""

import statistics
import time
from collections.abc import Iterator

import numpy as np

import opgap
from benchmarks.speed import Line
from opgap._record.openvino import import_openvino

_INFERENCES = 300


def minilm() -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def recorder(_repeats: int) -> Iterator[Line]:
    core = import_openvino().Core()
    model = core.read_model(minilm())
    model.reshape({port.any_name: [1, 32] for port in model.inputs})
    feed = {port.any_name: np.ones((1, 32), np.int64) for port in model.inputs}
    compiled = core.compile_model(model, "CPU", {"PERF_COUNT": "YES"})
    loops = {"plain": compiled, "recorded": opgap.OpenVINORecorder(compiled)}
    times: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(_INFERENCES):
        for name, run in loops.items():
            start = time.perf_counter()
            run(feed)
            times[name].append(time.perf_counter() - start)
    plain, recorded = (statistics.median(times[name]) * 1000 for name in loops)
    yield (
        "OpenVINO recorder on MiniLM: time against the plain loop",
        recorded / plain,
        1.1,
        f"{recorded:.2f} ms and {plain:.2f} ms",
    )
