"""Records OpenVINO inferences through its public API: real starts and ends, and the counters after each."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np

from opgap._model.builder import Builder
from opgap._model.errors import InputError, UsageError
from opgap._model.resources import optional
from opgap._model.trace import Trace
from opgap._readers.openvino import live
from opgap._readers.openvino.nodes import Node
from opgap._record.base import Recorder, now, own_track
from opgap._record.openvino_timeline import Inference, Recording, add_recording

_REAL = attrgetter("real_time")


class OpenVINORecorder(Recorder):
    """Stands in for a CompiledModel, an InferRequest or an AsyncInferQueue, and records what runs through it.

        with opgap.OpenVINORecorder(compiled, "run.pftrace") as model:
            result = model(inputs)

    Compile with `{"PERF_COUNT": "YES"}`, and record from the model's first inference on.
    """

    def __init__(self, target: Any, output: str | os.PathLike[str] | None = None, *, note: str | None = None) -> None:
        super().__init__(output, "openvino", note)
        openvino = optional("openvino", "openvino")
        self._target, self._queue = target, target if isinstance(target, openvino.AsyncInferQueue) else None
        if isinstance(target, openvino.CompiledModel):
            self._compiled, self._request = target, target.create_infer_request()
        elif self._queue is not None or isinstance(target, openvino.InferRequest):
            self._request = target if self._queue is None else target[0]
            self._compiled = self._request.get_compiled_model()
        else:
            raise UsageError(
                f"a {type(target).__name__} cannot be recorded. "
                "Pass a CompiledModel, an InferRequest or an AsyncInferQueue."
            )
        if str(live.property_of(self._compiled, "PERF_COUNT")).upper() in ("NO", "FALSE"):
            raise InputError('the model was compiled without counters. Compile it with {"PERF_COUNT": "YES"}.')
        self._inputs = self._compiled.inputs
        self._dynamic = any(port.get_partial_shape().is_dynamic for port in self._inputs)
        self._recording = Recording(
            fresh=not any(map(_REAL, self._request.profiling_info)), queued=self._queue is not None
        )
        self._layouts: dict[int, list[Node]] = {}
        self._callback: Callable[[Any, Any], None] | None = None
        self._lock = threading.Lock()
        if self._queue is not None:
            self._queue.set_callback(self._completed)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._target, name)

    def __call__(
        self, inputs: Any = None, share_inputs: bool = True, share_outputs: bool = False, **keywords: Any
    ) -> Any:
        """As calling the compiled model does."""
        return self.infer(inputs, share_inputs, share_outputs, **keywords)

    def infer(
        self, inputs: Any = None, share_inputs: bool = False, share_outputs: bool = False, **keywords: Any
    ) -> Any:
        """As `InferRequest.infer` does."""
        request = self._request
        if self._queue is not None:
            raise UsageError("this recorder wraps an AsyncInferQueue. Use start_async().")
        start = now()
        # The outputs are copied here rather than in the call, to time that apart.
        result = request.infer(inputs, share_inputs, True, **keywords)
        done = end = now()
        if not share_outputs:
            result = type(result)({port: np.array(array) for port, array in result.items()})
            end = now()
        self._note(request, own_track(), start, done, end)
        return result

    def start_async(self, inputs: Any = None, userdata: Any = None, share_inputs: bool = False) -> None:
        """As `AsyncInferQueue.start_async` does."""
        if self._queue is None:
            raise UsageError("only an AsyncInferQueue is recorded asynchronously. Wrap one, or call infer().")
        slot = self._queue.get_idle_request_id()  # waits for a free request, which is no cost of the inputs
        self._queue.start_async(inputs, (userdata, slot, now()), share_inputs)

    def set_callback(self, callback: Callable[[Any, Any], None]) -> None:
        """As `AsyncInferQueue.set_callback` does. Set it here: the queue itself has the recorder's."""
        self._callback = callback

    def _completed(self, request: Any, ticket: tuple[Any, int, int]) -> None:
        done = now()
        userdata, slot, start = ticket
        self._note(request, f"request {slot}", start, done, done)
        if self._callback:
            self._callback(request, userdata)

    def _note(self, request: Any, track: str, start: int, done: int, end: int) -> None:
        """This runs in the user's loop, so it keeps the raw values and leaves all arithmetic for later."""
        if self._trace is not None:
            return
        counters = request.profiling_info
        if (nodes := self._layouts.get(len(counters))) is None:
            nodes = self._layouts[len(counters)] = live.nodes_of(counters)
            self._recording.on_host |= any(node.exec_type == "CPU" for node in nodes)
        times = list(map(_REAL, counters))
        if self._recording.on_host:
            times = [
                real or (info.cpu_time if node.exec_type == "CPU" else real)
                for real, info, node in zip(times, counters, nodes, strict=True)
            ]
        shapes = tuple(tuple(tensor.shape) for tensor in request.input_tensors) if self._dynamic else ()
        latency = round(request.latency * 1e6)
        with self._lock:
            self._recording.inferences.append(Inference(track, start, done, end, now(), latency, shapes, nodes, times))

    def _finish(self) -> Trace:
        return self._read().finish()

    def _read(self) -> Builder:
        if self._queue is not None:
            with suppress(RuntimeError):  # a request failed, but those that completed are worth keeping
                self._queue.wait_all()
        if not self._recording.inferences:
            raise InputError("no inference was recorded. Call the recorder in place of the model or request.")
        builder = Builder(self._label, "openvino")
        builder.describe(clock="unix", origin_ns=self._to_unix, clock_error_ns=self._clock_error)
        report = live.report_of(self._compiled)
        report.version = optional("openvino", "openvino").get_version().partition("-")[0]
        report.requests = 1 if self._queue is None else len(self._queue)
        add_recording(builder, self._recording, report, live.graph_of(self._compiled))
        self._add_regions(builder)
        return builder
