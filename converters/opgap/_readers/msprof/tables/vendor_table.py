"""A table as msProf writes it."""

import re

import polars as pl

from opgap._model import codes, units
from opgap._model.builder import Builder
from opgap._model.errors import quoted
from opgap._model.trace import TEXT
from opgap._model.vocabulary import counted
from opgap._readers import numbers
from opgap._readers.capture.files import File
from opgap._readers.msprof.capture.layout import device_in_path
from opgap._readers.msprof.tables.headers import header_of
from opgap._readers.tables import ROW, Table


class VendorTable(Table):
    """A table whose time columns say their unit in their title. A column that it lacks reads as nulls."""

    def __init__(self, file: File) -> None:
        super().__init__(file, header_of(file))
        self._odd_counters: dict[str, list[pl.DataFrame]] = {}  # by column, the cells that are no numbers

    def time_column(self, *stems: str) -> str | None:
        """The first of these columns that the table has, in any unit."""
        return self.pick(*(stem + unit for stem in stems for unit in ("us", "ns", "ms", "s", "")))

    def times(self, batch: pl.DataFrame, column: str, default_unit: str = "us") -> pl.Series:
        title = units.time_unit(self.titles[column]).replace("_", " ")
        stated_unit = re.search(r"\W(ns|us|ms|s)\W*$", title)
        if stated_unit:
            return self.nanoseconds(batch, column, stated_unit[1])
        return self.nanoseconds(batch, column, default_unit)

    def integers(self, batch: pl.DataFrame, column: str) -> pl.Series:
        if column not in self.titles:
            return pl.repeat(None, batch.height, dtype=pl.Int64, eager=True)
        integers = batch[column].cast(pl.Int64, strict=False)
        if integers.null_count() > batch[column].null_count():
            # A spreadsheet may have rewritten them, as in 4.29E+09.
            floats = self.floats(batch, column)
            if floats is not None:
                return floats.cast(pl.Int64, strict=False)
        return integers

    def counters(self, batch: pl.DataFrame, column: str) -> pl.Series:
        """Findings rest on these, so a cell that is no number is null, and the others still count."""
        values, text = self._convert(batch, column, numbers.floats)
        if values.null_count() > text.null_count():
            odd = batch[ROW, column].filter(values.is_null() & text.is_not_null())
            self._odd_counters.setdefault(column, []).append(odd)
        return values

    def text(self, batch: pl.DataFrame, *keys: str) -> pl.Series:
        """The first of these columns that the table has."""
        column = self.pick(*keys)
        if column is None:
            return pl.repeat(None, batch.height, dtype=TEXT, eager=True)
        return batch[column].cast(TEXT)

    def device(self, batch: pl.DataFrame) -> pl.Series:
        """Each row's device: as its cell says, or else as the file's path does."""
        devices = self.integers(batch, "deviceid")
        from_path = device_in_path(self.file)
        if from_path is None:
            return devices
        return devices.fill_null(from_path)

    def note_odd_counters(self, builder: Builder) -> None:
        for column, parts in self._odd_counters.items():
            count, (line, cell) = sum(part.height for part in parts), parts[0].row(0)
            message = (
                f"{self.file.path.name}: {quoted(self.titles[column])} has {counted(count, 'cell')} with no number, "
                f"as {quoted(cell)} in line {line}: left out."
            )
            builder.note(codes.UNREADABLE_COUNTER, message, count)

    def note_cut_row(self, builder: Builder) -> None:
        message = f"{self.file.path.name} is cut off in its last row, which is left out."
        builder.note(codes.CUT_OFF, message, self.cut_rows)
