"""A long table is read in batches, and where those are cut must change nothing."""

import pytest

import opgap
from opgap._readers import tables
from tests.support.checks import assert_same
from tests.support.make import write

EPOCH_US = 1_764_000_000_000_000
HEADER = "Name;Accelerator Core;Start Time(us);Duration(us);aic_scalar_ratio;aiv_scalar_ratio;aiv_time(us)"
ROWS = 400


def row(number, start=None, duration="5", aic="N/A", aiv="N/A", time="N/A"):
    return f"k{number};AI_VECTOR_CORE;{EPOCH_US + 7 * number if start is None else start};{duration};{aic};{aiv};{time}"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """The first half of the rows as one function makes them, and the second as another."""

    def in_one_batch_and_in_many(early, late):
        rows = [(early if number < ROWS // 2 else late)(number) for number in range(ROWS)]
        path = write(tmp_path / "kernel_details.csv", "\n".join([HEADER, *rows, ""]))
        whole = opgap.load(path)
        monkeypatch.setattr(tables, "_BLOCK_BYTES", 200)
        assert_same(opgap.load(path), whole)
        return whole

    return in_one_batch_and_in_many


@pytest.mark.parametrize("order", [1, -1], ids=["at the end", "at the start"])
def test_a_whole_batch_of_tasks_that_never_ran_is_left_out(load, order):
    trace = load(*(row, lambda number: row(number, start=0))[::order])
    assert trace.spans.filter(kind="compute").height == ROWS // 2


def test_a_cores_ratios_may_begin_late(load):
    trace = load(lambda number: row(number, aic="0.25"), lambda number: row(number, aic="0.25", aiv="0.5"))
    assert trace.metrics["scalar_pipe"].to_list() == [0.5] * (ROWS // 2)


def test_a_decimal_comma_may_first_show_late(load):
    trace = load(row, lambda number: row(number, duration="5,5"))
    assert trace.spans.filter(kind="compute")["dur_ns"].sum() == ROWS // 2 * (5000 + 5500)


@pytest.mark.parametrize("order", [1, -1], ids=["at the end", "at the start"])
def test_numbers_keep_their_spelling_in_a_column_that_also_holds_text(load, order):
    trace = load(*(lambda number: row(number, time="0.500"), lambda number: row(number, time="full"))[::order])
    assert trace.args["kernel"]["aiv_time_us"].unique().sort().to_list() == ["0.500", "full"]


def test_one_ratio_that_is_no_number_leaves_the_others_in_use(load):
    trace = load(*[lambda number: row(number, aiv="-" if number == 300 else "0.95")] * 2)
    assert trace.metrics["scalar_pipe"].to_list() == [0.95] * (ROWS - 1)
    (warning,) = (one for one in trace.diagnostics if one.code == "unreadable_counter")
    assert '"aiv_scalar_ratio" has 1 cell with no number, as "-" in line 302' in warning.message
