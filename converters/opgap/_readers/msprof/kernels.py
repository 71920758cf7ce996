"""One table of kernels from all of a capture's tables, or the slices of one."""

from itertools import pairwise

import polars as pl

from opgap._model.builder import Builder
from opgap._model.frames import stack
from opgap._model.trace import END, conform
from opgap._model.vocabulary import counted
from opgap._readers.capture.files import File
from opgap._readers.msprof import csv_tables, exports
from opgap._readers.msprof.activity import TASKS


def read_kernels(files: list[File], builder: Builder) -> tuple[pl.DataFrame, pl.DataFrame]:
    parts = [part for file in files if (part := csv_tables.read_tasks(file, builder))[0].height]
    if not parts:
        return pl.DataFrame(schema=TASKS), pl.DataFrame()
    if len(parts) == 1:
        return conform(parts[0][0], TASKS), parts[0][1]
    _note_missing_slices(files, [tasks for tasks, _ in parts], builder)
    kernels = stack(tasks for tasks, _ in parts)
    # A column that every table has keeps the rows in step, even for a table with no other.
    args = stack(pl.DataFrame([tasks["dur_ns"].alias("_any"), *args]) for tasks, args in parts)
    first = kernels.select(pl.struct("device", "stream", "name", "start_ns").is_first_distinct()).to_series()
    repeats = len(first) - int(first.sum())
    builder.inform("repeated_kernels", f"{counted(repeats, 'kernel')} stand in two tables: counted once.", repeats)
    kernels, args = kernels.filter(first), args.filter(first)
    return conform(kernels, TASKS), args.drop("_any")


def _note_missing_slices(files: list[File], parts: list[pl.DataFrame], builder: Builder) -> None:
    numbers = [exports.slice_number(file) for file in files]
    if len(files) != len(parts) or None in numbers:
        return
    for (number, before), (later, after) in pairwise(
        sorted(zip(numbers, parts, strict=True), key=lambda pair: pair[0] or 0)
    ):
        if later is not None and number is not None and later > number + 1:
            builder.warn(
                "missing_slice",
                f"Slice {number + 1} of the table of kernels is missing or empty, so its time is unobserved.",
            )
            if (device := before["device"][-1]) == after["device"][0] and device is not None:
                lost = (
                    before.select(END.max()).to_series(),
                    after.filter(device=device).select(pl.col("start_ns").min()).to_series(),
                )
                builder.evidence(f"NPU {device}", "truncated", *lost, "inferred")
