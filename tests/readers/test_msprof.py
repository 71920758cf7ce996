import json
import shutil

import pytest

import opgap
from samples import synthetic
from samples.synthetic import EPOCH_NS, Kernel, write_iterations, write_kernels
from tests.support.checks import arguments, budgets, codes, device, gaps, work
from tests.support.make import write
from tests.support.paths import SYNTHETIC
from tests.support.vendor_files import msprof_database

US = 1000
RANK0 = SYNTHETIC / "two-ranks" / "rank0_ascend_pt"
OUTPUT = "PROF_000001_x/mindstudio_profiler_output"


def test_epoch_times_keep_their_nanoseconds(tmp_path):
    trace = opgap.load(write_kernels(tmp_path / "x", [Kernel("a", "A", 0, 1_001), Kernel("b", "B", 1_021, 7)]))
    assert work(trace) == [("a", 0, 1_001), ("b", 1_021, 7)]
    assert trace.sources[0].clock == "unix"
    assert trace.sources[0].origin_ns == EPOCH_NS


def test_devices_streams_engines_and_tensors_get_one_spelling(tmp_path):
    kernels = [
        Kernel("mm", "MatMul", 0, 10 * US, dtype="DT_BF16;FLOAT", shape="2,64;", ratios={"aic_mte2_ratio": 0.5}),
        Kernel("hcom_allReduce__1_0_1", "hcom_allReduce_", 5 * US, 20 * US, "COMMUNICATION"),
        Kernel("allreduceAivKernel", "Aiv", 6 * US, 18 * US, "AI_VECTOR_CORE", stream=4),
        Kernel("cast", "Cast", 30 * US, 2 * US, "AI_CPU", device=3),
    ]
    trace = opgap.load(write_kernels(tmp_path / "op_summary.csv", kernels))
    assert work(trace, "device", "track", "kind", "engine") == [
        ("NPU 0", "stream 2", "compute", "matrix core"),
        ("NPU 0", "collectives", "communication", "HCCL"),
        ("NPU 3", "stream 2", "compute", "AI CPU"),
    ]
    stated = arguments(trace, name="mm")
    assert [stated[key] for key in ("input_shapes", "input_types", "mac_ratio", "mte2_ratio")] == [
        "[2,64];[]",
        "bfloat16;float32",
        0.88,
        0.5,
    ]
    assert budgets(trace)[0]["communication"] == 15 * US


def test_the_old_layout_has_nanosecond_starts_and_a_device_in_its_path(tmp_path):
    table = "Stream ID,OP Name,OP Type,Task Type,Task Start Time,Task Duration(us)\n2,a,A,AI_CORE,{},1.5\n"
    for iteration, start in enumerate((5_000_000_001, 5_000_009_001), 1):
        write(tmp_path / "PROF_1" / "device_2" / "summary" / f"op_summary_2_1_{iteration}.csv", table.format(start))
    write(
        tmp_path / "PROF_1" / "device_2" / "start_info.2",
        json.dumps({"collectionTimeBegin": "1700000000000000", "clockMonotonicRaw": "5000000000"}),
    )
    trace = opgap.load(tmp_path / "PROF_1")
    assert work(trace, "device", "engine", "start_ns", "dur_ns") == [
        ("NPU 2", "AI Core", 0, 1500),
        ("NPU 2", "AI Core", 9000, 1500),
    ]
    assert trace.sources[0].origin_ns == 1_700_000_000_000_000_001


def test_slices_are_joined_and_an_older_export_is_left_out(tmp_path):
    files = {
        "20260101000000": "old",
        "slice_0_20260102000000": "first",
        "slice_1_20260102000001": "second",
        "slice_2_20260101000000": "stale",
    }
    for number, (suffix, name) in enumerate(files.items()):
        write_kernels(tmp_path / OUTPUT / f"op_summary_{suffix}.csv", [Kernel(name, "A", number * US, US)])
    trace = opgap.load(tmp_path)
    assert work(trace, "name") == [("first",), ("second",)]
    assert "older_export" in codes(trace)


def test_table_and_timeline_combine_with_each_kernel_once():
    table = opgap.load(RANK0 / "ASCEND_PROFILER_OUTPUT" / "kernel_details.csv")
    both = opgap.load(RANK0)
    assert work(both, "name", "dur_ns") == work(table, "name", "dur_ns")
    assert both.links.height == len(work(both)) == 32
    assert device(both)["estimated_ns"] == 0
    assert device(both)["runs"]["count"] == 4
    assert arguments(both, op_type="Gelu")["vec_ratio"] == 0.85
    assert "folder_gives_more" in codes(table) - codes(both)


def test_task_time_adds_copies_and_control_tasks_but_no_kernel_twice(tmp_path):
    write_kernels(tmp_path / OUTPUT / "op_summary_20260101000000.csv", [Kernel("own name", "A", 10 * US, 5 * US)])
    rows = [
        ("N/A", "MEMCPY_ASYNC", 0, 4),
        ("A_0fe_high_performance", "KERNEL_AICORE", 10.03, 5),
        ("N/A", "EVENT_WAIT", 16, 9),
    ]
    lines = (
        f"0,{name},{kind},2,1,{dur},{synthetic.micro(EPOCH_NS + round(start * US))}\t\n"
        for name, kind, start, dur in rows
    )
    header = "Device_id,kernel_name,kernel_type,stream_id,task_id,task_time(us),task_start(us)\n"
    write(tmp_path / OUTPUT / "task_time_20260101000000.csv", header + "".join(lines))
    trace = opgap.load(tmp_path)
    assert work(trace, "kind", "name", "start_ns") == [("copy", "MEMCPY_ASYNC", 0), ("compute", "own name", 10 * US)]
    assert trace.spans.filter(kind="group")["name"].to_list() == ["EVENT_WAIT"]


def test_one_graph_iteration_is_75_percent_computing():
    whole, second = (device(opgap.load(SYNTHETIC / "two-iterations", runs=runs)) for runs in (None, 2))
    assert second["budget_ns"]["compute"] == 18_000_000
    assert second["free_ns"] == 6_000_000
    assert second["window_ns"] == 24_000_000
    assert second["causes_ns"] == {"device_queue": 6_000_000}
    assert whole["causes_ns"]["between_runs"] == 200_000_000


def test_without_step_trace_rising_task_ids_still_tell_a_graphs_execution(tmp_path):
    kernels = [Kernel(f"k{n}", "A", n * 100 * US, 10 * US, model=1, task=n % 2) for n in range(4)]
    assert [cause for cause, *_ in gaps(opgap.load(write_kernels(tmp_path / "t.csv", kernels)))] == [
        "~device_queue",
        "~unattributed",
        "~device_queue",
    ]


def test_iterations_without_kernels_have_a_latency_but_no_budget(tmp_path):
    write_kernels(tmp_path / OUTPUT / "op_summary_20260101000000.csv", [Kernel("a", "A", 0, 10 * US)])
    write_iterations(tmp_path / OUTPUT / "step_trace_20260101000000.csv", [(0, 10 * US), (20 * US, 50 * US)])
    trace = opgap.load(tmp_path)
    assert device(trace)["window_ns"] == 10 * US
    assert [run["dur_ns"] for run in device(trace)["runs"]["each"]] == [10 * US, 30 * US]
    assert "runs_without_work" in codes(trace)


@pytest.mark.parametrize(
    ("sequence", "runs"),
    [
        ("abcd" * 5, 5),
        ("xy " + "abcd " * 5, 5),  # start-up kernels first
        ("cd " + "abcd " * 5 + "a", 5),  # captured from mid-run to mid-run
        ("x" + "abcd" * 12 + "y", 0),  # the layers of one inference
        ("a " * 20, 0),  # a benchmark of one operator
        ("abcdefghijkl", 0),
    ],
)
def test_runs_are_estimated_from_a_repeating_sequence(tmp_path, sequence, runs):
    """A space is a long pause."""
    kernels = [
        Kernel(name, name, at * 11 * US + sequence[:at].count(" ") * 500 * US, 10 * US)
        for at, name in enumerate(sequence)
        if name != " "
    ]
    trace = opgap.load(write_kernels(tmp_path / "t.csv", kernels))
    found = device(trace)["runs"]
    assert found["count"] == runs
    assert found["estimated"] == (runs > 0)
    assert {run["dur_ns"] for run in found["each"]} <= {43 * US}


def test_the_database_is_read_without_touching_its_folder(tmp_path):
    path = msprof_database(tmp_path / "re #named.db")
    before = path.read_bytes()
    trace = opgap.load(path)
    assert work(trace, "device", "kind", "start_ns") == [
        ("NPU 4", "copy", 0),
        ("NPU 4", "compute", 30),
        ("NPU 4", "communication", 40),
    ]
    assert gaps(trace) == [("launch", 5, 20), ("device_queue", 20, 30)]
    assert arguments(trace, name="MatMul_1")["mac_ratio"] == 0.5
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_memory_tables_take_their_unit_from_the_title(tmp_path):
    write_kernels(tmp_path / OUTPUT / "op_summary_20260101000000.csv", [Kernel("a", "A", 0, US)])
    start = synthetic.micro(EPOCH_NS)
    write(
        tmp_path / OUTPUT / "npu_module_mem_20260101000000.csv",
        f"Component,Timestamp(us),Total Reserved(KB),Device\nAPP,{start},3,NPU:0\n",
    )
    write(
        tmp_path / OUTPUT / "memory_record.csv",
        f"Component,Timestamp(us),Total Allocated(MB),Total Reserved(MB)\nAPP,{start},,2\n",
    )
    assert dict(opgap.load(tmp_path).counters.select("name", "value").rows()) == {
        "module APP reserved": 3 * 1024,
        "APP reserved": 2 * 1024**2,
    }


def test_msprof_op_has_metrics_but_no_gaps(tmp_path):
    write(
        tmp_path / "OPPROF_1" / "OpBasicInfo.csv",
        "Op Name,Op Type,Task Duration(us),Block Dim,Device Id,\nadd,vector,12.5,2,1,\n",
    )
    write(
        tmp_path / "OPPROF_1" / "PipeUtilization.csv",
        "block_id,sub_block_id,aic_cube_ratio,aiv_vec_ratio,\n0,vector0,NA,0.25,\n1,vector0,NA,0.75,\n",
    )
    trace = opgap.load(tmp_path)
    assert work(trace, "device", "dur_ns", "basis") == [("NPU 1", 12_500, "reconstructed")]
    assert arguments(trace, name="add")["vec_ratio"] == 0.5
    assert gaps(trace) == []


def test_a_raw_capture_gets_the_export_command(tmp_path):
    write(tmp_path / "PROF_1" / "device_0" / "data" / "stars_soc.data.0.slice_0", b"\x01\x02")
    with pytest.raises(opgap.InputError, match=r"msprof --export=on --output=.*PROF_1"):
        opgap.load(tmp_path / "PROF_1")


def test_totals_alone_are_refused_by_name(tmp_path):
    with pytest.raises(opgap.InputError, match="totals"):
        opgap.load(write(tmp_path / "op_statistic.csv", "OP Type,Core Type,Count,Total Time(us)\nAdd,AI_CORE,3,9.5\n"))


def test_a_bad_cell_is_named_with_its_line(tmp_path):
    path = write_kernels(tmp_path / "t.csv", [Kernel("a", "A", 0, 1000), Kernel("b", "B", 5000, 12_345)])
    write(path, path.read_text(encoding="utf-8").replace("12.345", "12.x"))
    with pytest.raises(opgap.InputError, match=r't.csv, line 3: "Task Duration\(us\)" is "12.x", not a number'):
        opgap.load(path)


def test_a_table_with_two_decimal_marks_says_so(tmp_path):
    rows = ["Name;Accelerator Core;Start Time(us);Duration(us)", "a;AI_CORE;1.5;2", "b;AI_CORE;7.5;2,5"]
    with pytest.raises(opgap.InputError, match='line 3: .* is "2,5", but .* have a decimal point'):
        opgap.load(write(tmp_path / "kernel_details.csv", "\n".join(rows)))


def test_a_column_that_changes_far_down_is_still_read(tmp_path, monkeypatch):
    monkeypatch.setattr("opgap._readers.tables._BLOCK_BYTES", 2000)
    kernels = [Kernel(f"k{n}", "A", n * US, 500) for n in range(60)]
    kernels[50].ratios, kernels[40].name = {"aic_mac_time(us)": "overflow"}, 'two\n"lines"'
    trace = opgap.load(write_kernels(tmp_path / "t.csv", kernels))
    assert work(trace) == [(kernel.name, kernel.start, 500) for kernel in kernels]
    assert arguments(trace, name="k50")["aic_mac_time_us"] == "overflow"


def test_collected_tables_in_one_folder_are_separate_captures(tmp_path):
    for name in ("before", "after"):
        shutil.copy(SYNTHETIC / "low-vec-ratio" / "op_summary.csv", tmp_path / f"{name}.csv")
    assert [source.label for source in opgap.load(tmp_path).sources] == ["after", "before"]
