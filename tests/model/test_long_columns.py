"""The shortcuts for long columns, against the plain way of doing each thing."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opgap._model import columns, distinct, intervals
from opgap._model.trace import TEXT, lookup, take

CELLS = {
    pl.Int8: st.integers(-128, 127),
    pl.Int32: st.integers(0, 6),
    pl.Int64: st.sampled_from([5, 6, 2**31, 2**62, -(2**63)]),
    pl.Float64: st.sampled_from([0.5, 1e300]),
    pl.Boolean: st.booleans(),
    pl.String: st.sampled_from(["a", "b", ""]),
    TEXT: st.text("abc", max_size=3),
    pl.Enum(["x", "y"]): st.sampled_from("xy"),
}


@st.composite
def frames(draw):
    height = draw(st.integers(1, 40))
    types = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4))
    cells = [draw(st.lists(st.none() | CELLS[dtype], min_size=height, max_size=height)) for dtype in types]
    return pl.DataFrame([pl.Series(str(number), cells[number], dtype) for number, dtype in enumerate(types)])


@given(frames(), st.sampled_from([2, 1 << 16]), st.sampled_from([0, 0, 500]))
def test_rows_are_grouped_as_a_dict_groups_them(frame, small_table, few_rows):
    expected = {}
    for number, row in enumerate(frame.rows()):
        expected.setdefault(row, []).append(number)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distinct, "_SMALL_TABLE", small_table)
        patch.setattr(distinct, "_PART_ROWS", 7)
        patch.setattr(columns, "FEW_ROWS", 0)
        patch.setattr(distinct, "FEW_ROWS", few_rows)
        found = [(key, rows.tolist()) for key, rows in columns.groups(frame, *frame.columns)]
    assert found == list(expected.items())


@given(
    st.lists(st.integers(0, 30), max_size=60).map(sorted),
    st.lists(st.integers(-2, 32), min_size=1, max_size=60),
    st.booleans(),
    st.sampled_from(["left", "right"]),
)
def test_counting_the_times_before_equals_a_binary_search(ordered, times, in_order, side):
    times = sorted(times) if in_order else times
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(intervals, "_MANY_TIMES", 1)
        patch.setattr(intervals, "_MERGED_AT_ONCE", 16)
        found = intervals.count_before(intervals.ints(ordered), intervals.ints(times), side)
    assert found.tolist() == np.searchsorted(ordered, times, side).tolist()


@given(st.lists(st.integers(0, 11), max_size=12), st.booleans())
def test_any_rows_can_be_taken_and_looked_up(rows, in_order):
    rows = sorted(set(rows)) if in_order else rows
    squares = pl.concat([pl.DataFrame({"id": [row], "square": [row**2]}) for row in range(12)])
    assert take(squares, intervals.ints(rows))["square"].to_list() == [row**2 for row in rows]
    for known in (range(3, 9), range(0, 12, 2)):
        found = lookup(squares[list(known)], intervals.ints(rows))
        assert found["square"].to_list() == [row**2 if row in known else None for row in rows]
