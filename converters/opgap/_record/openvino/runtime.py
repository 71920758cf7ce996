"""How `record` opens a model on OpenVINO, with and without counters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opgap._model.builder import Builder
from opgap._model.errors import UsageError
from opgap._record.feeds import Bounds, Port, for_ports
from opgap._record.openvino import import_openvino
from opgap._record.openvino.recorder import OpenVINORecorder
from opgap._record.runtime import Run, Setup


class OpenVINO:
    def __init__(self, setup: Setup) -> None:
        self._openvino = import_openvino()
        self._setup, self._core = setup, self._openvino.Core()
        self._model = self._core.read_model(setup.model if isinstance(setup.model, bytes) else str(setup.model))
        if wanted := for_ports("--reshape", setup.reshape, self._ports()):
            dimension, shape = self._openvino.Dimension, self._openvino.PartialShape
            self._model.reshape(
                {name: shape([dimension(*bounds) for bounds in own[-1]]) for name, own in wanted.items()}
            )
        self.ports = self._ports()

    def _ports(self) -> list[Port]:
        def bounds(size: Any) -> Bounds | None:
            return None if size.is_dynamic and size.max_length < 0 else (size.min_length, size.max_length)

        return [
            Port(one.any_name, np.dtype(one.element_type.to_dtype()), tuple(map(bounds, one.partial_shape)))
            for one in self._model.inputs
        ]

    def _compile(self, counters: str) -> Any:
        device = (self._setup.device or "CPU").upper()
        threads = {"INFERENCE_NUM_THREADS": self._setup.threads} if self._setup.threads else {}
        if threads and device != "CPU":
            raise UsageError(f"--threads is the CPU plugin's. For {device}, pass its own options with --config.")
        return self._core.compile_model(self._model, device, {**threads, **self._setup.config, "PERF_COUNT": counters})

    def profiled(self, label: str) -> tuple[Run, Callable[[], Builder]]:
        recorder = OpenVINORecorder(self._compile("YES"))
        recorder._label = label
        return recorder, recorder._read

    def unprofiled(self) -> Run:
        run: Run = self._compile("NO")
        return run
