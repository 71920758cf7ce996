import json

import opgap
from tests.support.checks import arguments, assert_round_trip, device, gaps, work
from tests.support.make import kineto_text, write

US = 1000


def test_kernels_copies_and_collectives_are_work_and_a_sync_is_not(tmp_path, engine):
    trace = opgap.load(write(tmp_path / "t.json", kineto_text()))
    assert work(trace, "kind", "op_type", "start_ns", "dur_ns") == [
        ("compute", "aten::mm", 20_125, 19_875),
        ("copy", "Memcpy DtoH", 43 * US, 7 * US),
        ("communication", "ncclDevKernel_AllReduce", 65 * US, 25 * US),
    ]
    assert [cause for cause, *_ in gaps(trace)] == [
        "setup",
        "launch",
        "device_queue",
        "device_queue",
        "launch",
        "teardown",
    ]
    assert arguments(trace, name="aten::mm")["input_types"] == "float32;float16"
    assert (trace.devices[0].memory_bytes, trace.counters["value"].max()) == (1 << 30, 4096)
    assert trace.sources[0].origin_ns == 1_760_005_000 * 10**9
    assert_round_trip(engine, trace, tmp_path)


def _without(tmp_path, *categories):
    content = json.loads(kineto_text())
    content["traceEvents"] = [event for event in content["traceEvents"] if event["cat"] not in categories]
    return opgap.load(write(tmp_path / "t.json", json.dumps(content)))


def test_with_no_gpu_the_operators_are_the_cpus_work(tmp_path):
    trace = _without(tmp_path, "kernel", "gpu_memcpy", "cuda_sync", "cuda_runtime")
    assert work(trace, "device", "name") == [("CPU", "aten::mm")]


def test_launches_without_kernels_leave_the_gpu_unobserved(tmp_path):
    assert device(_without(tmp_path, "kernel", "gpu_memcpy", "cuda_sync"))["budget_ns"]["unobserved"] == 100 * US
