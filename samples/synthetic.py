"""Writes synthetic msProf files. They follow the vendor's layout, but no number in them was measured."""

import csv
import json
from dataclasses import dataclass, field
from pathlib import Path

EPOCH_NS = 1_767_225_600_000_000_123  # far too many digits for a double, as in real captures
NO_MODEL = 4294967295
HOST, CANN, HARDWARE, HCCL = 4000, 4000 << 10 | 7 << 5, 4000 << 10 | 13 << 5, 4000 << 10 | 15 << 5

METRICS = [
    "aicore_time(us)",
    "aic_total_cycles",
    *(f"aic_{pipe}_{what}" for pipe in ("mac", "scalar", "mte1", "mte2", "fixpipe") for what in ("time(us)", "ratio")),
    "aic_icache_miss_rate",
    "aiv_time(us)",
    "aiv_total_cycles",
    *(f"aiv_{pipe}_{what}" for pipe in ("vec", "scalar", "mte2", "mte3") for what in ("time(us)", "ratio")),
    "aiv_icache_miss_rate",
    "cube_utilization(%)",
]
_MIDDLE = ["Block Dim", "Mix Block Dim", "HF32 Eligible"]
_MIDDLE += [f"{side} {what}" for side in ("Input", "Output") for what in ("Shapes", "Data Types", "Formats")]
_IDS = ["Device_id", "Model ID", "Task ID", "Stream ID"]
_REST = [*_MIDDLE, "Context ID", *METRICS]
KERNEL_COLUMNS = [
    *_IDS,
    "Name",
    "Type",
    "OP State",
    "Accelerator Core",
    "Start Time(us)",
    "Duration(us)",
    "Wait Time(us)",
    *_REST,
]
SUMMARY_COLUMNS = [
    *_IDS,
    "Op Name",
    "OP Type",
    "OP State",
    "Task Type",
    "Task Start Time(us)",
    "Task Duration(us)",
    "Task Wait Time(us)",
    *_REST,
]


def micro(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03d}"


@dataclass
class Kernel:
    """Times are nanoseconds from EPOCH_NS."""

    name: str
    op_type: str
    start: int
    dur: int
    core: str = "AI_CORE"
    dtype: str = "FLOAT16"
    shape: str = "1024,1024"
    ratios: dict[str, float] = field(default_factory=dict)
    model: int = NO_MODEL
    task: int | None = None
    stream: int = 2
    device: int = 0

    @property
    def end(self) -> int:
        return self.start + self.dur


def write_kernels(path: Path, kernels: list[Kernel], columns: list[str] = SUMMARY_COLUMNS) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        out = csv.writer(file, lineterminator="\n")
        out.writerow(columns)
        previous = kernels[0].start
        for number, k in enumerate(kernels):
            usual = {
                "AI_CORE": {"aic_mac_ratio": 0.88, "aic_mte2_ratio": 0.6},
                "AI_VECTOR_CORE": {"aiv_vec_ratio": 0.85, "aiv_mte2_ratio": 0.4},
            }
            ratios = usual.get(k.core, {}) | k.ratios
            collective = k.core in ("HCCL", "COMMUNICATION")
            ids = [
                k.device,
                k.model,
                *(["N/A"] * 2 if collective else [number if k.task is None else k.task, k.stream]),
            ]
            times = [micro(EPOCH_NS + k.start) + "\t", micro(k.dur), micro(max(k.start - previous, 0))]
            tensors = ["N/A"] * 6 if collective else [f'"{k.shape}"', k.dtype, "ND"] * 2
            metrics = ["N/A" if collective else ratios.get(name, 0) for name in METRICS]
            out.writerow([*ids, k.name, k.op_type, "static", k.core, *times, 20, 0, "NO", *tensors, "N/A", *metrics])
            previous = k.end
    return path


def write_iterations(path: Path, iterations: list[tuple[int, int]], model: int = 1) -> None:
    header = "Device_id,Iteration ID,FP Start(us),BP End(us),Iteration End(us),Iteration Time(us),Model ID\n"
    rows = (
        f"0,{n},0.000\t,0.000\t,{micro(EPOCH_NS + end)}\t,{micro(end - start)},{model}\n"
        for n, (start, end) in enumerate(iterations, 1)
    )
    path.write_text(header + "".join(rows), encoding="utf-8", newline="")


def write_memory(path: Path, samples: list[tuple[int, int]]) -> None:
    """Each sample is a time and megabytes."""
    rows = (f"0,APP,0,{used * 1024},{used * 1024},{micro(EPOCH_NS + time)}\t\n" for time, used in samples)
    path.write_text(
        "Device_id,event,ddr(KB),hbm(KB),memory(KB),timestamp(us)\n" + "".join(rows), encoding="utf-8", newline=""
    )


def event(name: str, pid: int, tid: int, start: int, dur: int, args: dict[str, object]) -> dict[str, object]:
    """Unlike a Kernel's, this start is on the epoch."""
    return {"name": name, "pid": pid, "tid": tid, "ts": micro(start), "dur": dur / 1000, "ph": "X", "args": args}


def timeline_names() -> list[dict[str, object]]:
    names = {HOST: "Python", CANN: "CANN", HARDWARE: "Ascend Hardware", HCCL: "HCCL"}
    return [
        {"name": "process_name", "pid": pid, "tid": 0, "ph": "M", "args": {"name": name}} for pid, name in names.items()
    ]


def launch_events(
    name: str, call: int, launched: int, start: int, dur: int, *, collective: bool = False
) -> list[dict[str, object]]:
    """An API call of 16 us, the launch of 10 us within it, the task, and the arrow from one to the other."""
    host = {"Thread Id": 4001, "Mode": "launch", "level": "node", "id": "0", "item_id": name, "connection_id": call}
    task = {
        "Model Id": NO_MODEL,
        "Task Type": "AI_CORE",
        "Physic Stream Id": 2,
        "Task Id": call % 65536,
        "connection_id": call,
    }
    place = (HCCL, 0) if collective else (HARDWARE, 2)
    flow = {"name": f"HostToDevice{call}", "cat": "HostToDevice", "id": str(call)}
    return [
        event(
            f"AscendCL@{name.partition('_')[0]}",
            CANN,
            4001,
            launched - 3_000,
            16_000,
            host | {"level": "acl", "connection_id": -1},
        ),
        event("Node@launch", CANN, 4001, launched, 10_000, host),
        event(name, *place, start, dur, {"connection_id": call} if collective else task),
        flow | {"ph": "s", "pid": CANN, "tid": 4001, "ts": micro(launched)},
        flow | {"ph": "f", "bp": "e", "pid": place[0], "tid": place[1], "ts": micro(start)},
    ]


def write_timeline(path: Path, launches: list[tuple[int, Kernel]], steps: list[tuple[int, int]]) -> None:
    """Each kernel comes with the time at which its launch began."""
    events = timeline_names()
    for number, (start, end) in enumerate(steps, 1):
        events.append(
            event(f"ProfilerStep#{number}", HOST, HOST, EPOCH_NS + start, end - start, {}) | {"cat": "cpu_op"}
        )
    for call, (launched, k) in enumerate(launches, 1):
        events += launch_events(
            k.name, call, EPOCH_NS + launched, EPOCH_NS + k.start, k.dur, collective=k.core == "HCCL"
        )
    path.write_text("[" + ",\n".join(map(json.dumps, events)) + "]\n", encoding="utf-8", newline="")
