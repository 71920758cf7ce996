"""Kineto's events as spans: kernels and copies on GPUs, linked to the runtime calls that launched them."""

import re
from typing import Any

import numpy as np
import polars as pl

from opgap._model import tensors
from opgap._model.builder import Builder
from opgap._model.columns import flags, having, nullable, parent_rows, per_value
from opgap._model.intervals import Flags, Ints
from opgap._model.options import Options
from opgap._model.trace import END, TEXT, Trace
from opgap._model.vocabulary import REGION, counted
from opgap._readers.capture.files import Capture
from opgap._readers.chrome.parsing import read_timeline
from opgap._readers.chrome.timeline import Timeline
from opgap._readers.numbers import EPOCH_NS

# Older releases capitalise these and leave out the prefix.
_KINDS = {"kernel": "compute", "gpu_memcpy": "copy", "gpu_memset": "copy", "memcpy": "copy", "memset": "copy"}
_NOT_WORK = ("cuda_sync", "gpu_user_annotation")
_OPERATORS = ["cpu_op", "operator"]
_COLLECTIVE = re.compile(r"(void )?([nr]ccl|nvshmem|deep_ep::)")
_LAUNCH = re.compile(r"(cuda|cu|hip)\w*Launch(?!HostFunc)")
_INT = pl.Int64()


def read(capture: Capture, _options: Options) -> Trace:
    builder = Builder(capture.label, capture.format)
    timeline = read_timeline(capture.files("trace"), builder)
    slices = timeline.phase("X")
    slices = slices.with_columns(per_value(slices["cat"], str.lower).fill_null(""))
    # The profiler's own span covers all the rest and says nothing.
    whole = slices["cat"] == "trace"
    builder.inform("profiler_span", "The span of the profiler itself is left out.", int(whole.sum()))
    # Where CUPTI loses a kernel's times, Kineto writes it with a start of zero.
    lost = (
        slices["cat"].is_in(list(_KINDS))
        & (slices["start_ns"] == 0)
        & (slices["start_ns"].to_numpy().max(initial=0) > 10**13)
    )
    builder.warn(
        "untimed_events", f"{counted(int(lost.sum()), 'kernel')} with a start of zero: left out.", int(lost.sum())
    )
    slices, whole = slices.filter(~lost), whole.filter(~lost)
    on_device = slices["cat"].is_in([*_KINDS, *_NOT_WORK])
    host = slices.filter(~(on_device | whole))
    is_step = host["name"].cat.starts_with("ProfilerStep#")
    builder.spans(host.filter(is_step), kind="run", track="steps")
    has_kernels = bool(slices["cat"].is_in(list(_KINDS)).any())
    calls = _add_calls(timeline, host.filter(~is_step), builder, has_kernels=has_kernels)
    _add_device_events(timeline, slices.filter(on_device), calls, builder)
    if not builder.span_count:
        raise capture.error("it holds no operator or kernel. Profile with activities=[CPU, CUDA].")
    if timeline.cut_off:
        builder.cut_anywhere()
    _add_instants(timeline, builder)
    _describe(timeline.metadata, builder)
    return builder.finish()


def _add_calls(timeline: Timeline, calls: pl.DataFrame, builder: Builder, *, has_kernels: bool) -> pl.DataFrame:
    calls = calls.with_columns(track=per_value(calls["tid"], lambda tid: f"thread {tid}"))
    parent = parent_rows(calls, "pid", "tid")
    is_operator = flags(calls, pl.col("cat").is_in(_OPERATORS))
    calls = calls.with_columns(
        parent=nullable(parent),
        engine=pl.when(pl.col("cat") == "user_annotation").then(pl.lit(REGION, TEXT)),
        operator=calls["name"].gather(nullable(_nearest(parent, is_operator))),
        kind=pl.lit("host", TEXT),
    )
    if not has_kernels:
        # With no kernels, the outermost operators are the work: on the CPU, unless they launch unrecorded kernels.
        gloo = flags(calls, pl.col("name").cat.starts_with("gloo:"))
        working = gloo | (is_operator & ~flags(calls, pl.col("name").cat.starts_with("autograd::engine")))
        outermost = pl.Series(working & (_nearest(parent, working) < 0))
        blind = _launches(calls).any()
        if outermost.any():
            own_kind = pl.when(pl.Series(gloo)).then(pl.lit("communication", TEXT)).otherwise(pl.lit("compute", TEXT))
            device = "GPU" if blind else "CPU"
            builder.device(device, is_host=not blind, work_recorded=not blind, host_times=True)
            calls = calls.with_columns(
                device=pl.when(outermost).then(pl.lit(device)),
                op_type=pl.when(outermost).then("name"),
                kind=pl.when(outermost & (not blind)).then(own_kind).otherwise("kind"),
            )
    spans = builder.spans(calls.with_columns(pl.col("kind").cast(pl.String)))
    timeline.copy_arguments(builder, "call", calls, spans, skip=("Input Dims", "Input type"))
    shaped = pl.DataFrame(
        {
            "input_shapes": per_value(timeline.argument(calls, "Input Dims"), _shapes),
            "input_types": per_value(
                timeline.argument(calls, "Input type"), lambda t: tensors.types(re.findall(r'"([^"]*)"', t))
            ),
        }
    )
    known = shaped["input_shapes"].is_not_null().to_numpy()
    builder.arguments("tensors", spans[known], shaped.filter(known))
    return calls.with_columns(span=pl.Series(spans))


def _launches(calls: pl.DataFrame) -> Flags:
    return having(calls["name"], _LAUNCH.match).to_numpy()


def _note_lost_kernels(calls: pl.DataFrame, kernels: pl.DataFrame, builder: Builder) -> None:
    """A kernel that was launched but not recorded ran some time before the next one that was."""
    lost = calls.filter(_launches(calls)).join(kernels, on="span", how="anti")["start_ns"].to_numpy()
    work = (
        kernels.filter(pl.col("kind") != "group")
        .join(calls.select("span", launched="start_ns"), on="span")
        .sort("launched")
    )
    for (device,), own in work.group_by("device"):
        last = own.select(END.max()).item()
        until = np.append(own["start_ns"], last)[np.searchsorted(own["launched"].to_numpy(), lost)]
        builder.evidence(device, "no_device_events", lost, until, "inferred")
    message = f"{counted(len(lost), 'launch call')} have no recorded kernel, so the time after each is unobserved."
    if work.height:
        builder.warn("lost_kernels", message, len(lost))


def _nearest(parent: Ints, wanted: Flags) -> Ints:
    """Each span's nearest ancestor that is wanted; else -1."""
    found = parent.copy()
    todo = np.flatnonzero(found >= 0)
    while len(todo := todo[~wanted[found[todo]]]):
        found[todo] = found[found[todo]]
        todo = todo[found[todo] >= 0]
    return found


def _add_device_events(timeline: Timeline, events: pl.DataFrame, calls: pl.DataFrame, builder: Builder) -> None:
    if not events.height:
        return
    launches = calls.select("span", "operator", timeline.argument(calls, "correlation", dtype=_INT))
    events = events.with_columns(timeline.argument(events, "correlation", dtype=_INT)).join(
        launches.drop_nulls("correlation").unique("correlation", keep="first"),
        on="correlation",
        how="left",
        maintain_order="left",
    )
    kind = per_value(events["cat"], lambda cat: _KINDS.get(cat, "group"))
    collective = (kind == "compute") & having(events["name"], _COLLECTIVE.match)
    short = per_value(events["name"], _short_name)
    spans = events.with_columns(
        device=per_value(timeline.argument(events, "device").fill_null(events["pid"]), lambda number: f"GPU {number}"),
        track=per_value(events["tid"], lambda tid: f"stream {tid.removeprefix('stream ')}"),
        kind=pl.when(collective).then(pl.lit("communication")).otherwise(kind.cast(pl.String)),
        op_type=pl.when((kind == "compute") & ~collective)
        .then(pl.coalesce("operator", short))
        .when(kind != "group")
        .then(short),
    )
    ids = builder.spans(spans)
    timeline.copy_arguments(builder, "kernel", events, ids, skip=("device",))
    linked = flags(spans, pl.col("span").is_not_null() & (pl.col("kind") != "group"))
    builder.links(spans["span"].filter(linked), ids[linked])
    _note_lost_kernels(calls, spans, builder)
    for device in sorted(spans["device"].unique().to_list(), key=lambda name: (len(name), name)):
        builder.device(device, host_times=bool(linked.any()))


def _add_instants(timeline: Timeline, builder: Builder) -> None:
    instants = timeline.phase("i", "I")
    memory = instants.filter(pl.col("name") == "[memory]")
    device = ("GPU " + timeline.argument(memory, "Device Id").cast(pl.String)).alias("device")
    on_gpu = timeline.argument(memory, "Device Type", dtype=_INT) != 0
    for title in ("Total Allocated", "Total Reserved"):
        samples = memory.select(
            "start_ns",
            device=pl.when(on_gpu & device.is_in(list(builder.devices))).then(device),
            value=timeline.argument(memory, title, dtype=pl.Float64()),
        )
        builder.counters(samples, name=f"memory {title.split()[1].lower()}", unit="bytes")
    samples = timeline.counters()
    builder.counters(samples.with_columns(name=pl.format("{} {}", pl.col("name").cast(pl.String), "series")))
    # The window's own ends would only stretch the first view.
    marks = instants.filter(
        pl.col("name") != "[memory]", pl.col("start_ns").is_between(builder.earliest(), builder.latest())
    )
    builder.markers(marks.select("name", "start_ns"))
    outside = instants.height - memory.height - marks.height
    builder.inform("outside_marks", f"{counted(outside, 'mark')} before or after all spans: left out.", outside)
    timeline.note_other_flows(builder, "ac2g", "async_cpu_to_gpu")


def _describe(metadata: dict[str, Any], builder: Builder) -> None:
    def whole(facts: Any, key: str) -> int | None:
        value = facts.get(key) if isinstance(facts, dict) else None
        return value if type(value) is int and 0 <= value < 2**62 else None

    job = metadata.get("distributedInfo")
    builder.describe(rank=whole(job, "rank"), world_size=whole(job, "world_size"))
    # Newer releases count from a recent base, to keep their nanoseconds.
    base = whole(metadata, "baseTimeNanoseconds")
    if builder.earliest() > EPOCH_NS or base:
        builder.describe(clock="unix", origin_ns=0 if builder.earliest() > EPOCH_NS else base)
    properties = metadata.get("deviceProperties")
    for facts in properties if isinstance(properties, list) else []:
        if (name := f"GPU {whole(facts, 'id')}") in builder.devices:
            builder.device(name, memory_bytes=whole(facts, "totalGlobalMem"))
            builder.settings(chip=facts.get("name"))


def _short_name(name: str) -> str:
    """`void at::native::reduce_kernel<4>(int)` is a `reduce_kernel`."""
    plain = name.removeprefix("void ").replace("(anonymous namespace)::", "")
    return re.split(r"[<(]", plain)[0].rpartition("::")[2].strip() or name


def _shapes(text: str) -> str:
    return tensors.shapes(re.findall(r"-?\d+", one) for one in re.findall(r"\[([^][]*)]", text))
