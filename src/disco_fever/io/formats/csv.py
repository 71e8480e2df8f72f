"""CSV files in UTF-8, with commas, semicolons or tabs, and decimal points or commas."""

import csv
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from disco_fever.io.formats.base import TableReader

_FILLER = ' \t\r\n,;"'
_FRACTION = r"^[-+]?\d*[{}]\d+([eE][-+]?\d+)?$"
#: Whole numbers that int64 would not give back as written: identifiers, most likely.
_IDENTIFIER = r"^(0\d+|\d{20,})$"
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_NUMBERS = [pa.int64(), pa.uint64(), pa.float64(), pa.bool_()]


class Reader(TableReader):
    """Chunks hold text, with null for an empty cell and a point for the decimal mark."""

    def __init__(self, path: Path, key: str | None, stack: ExitStack) -> None:
        self.path = path
        with path.open(encoding="utf-8-sig", newline="") as file:
            filled = ((number, line) for number, line in enumerate(file, 1) if line.strip(_FILLER))
            self.header_line, header = next(filled, (0, ""))
            first_lines = [line for _, line in itertools.islice(filled, 1000)]
        if not header:
            raise ValueError("it is empty")
        self.delimiter = max(",;\t", key=lambda mark: len(_cells(header, mark)))
        cells = _cells(header.removeprefix("#"), self.delimiter)
        if len(cells) < 2 and first_lines and any(mark in first_lines[0] for mark in ",;\t"):
            raise ValueError(f"line {self.header_line}, {header.strip()[:60]!r}, is no header row")
        self.names = [name or f"column_{i}" for i, name in enumerate(cells, 1)]
        self.has_rows = bool(first_lines)
        rows = [_cells(line, self.delimiter) for line in first_lines]
        self.below_header = {cell for row in rows[:50] for cell in row}
        self.decimal_comma = _has_decimal_commas(rows, self.delimiter)

    def chunks(self, names: Sequence[str]) -> Iterator[pa.Table]:
        for batch in self._batches() if self.has_rows else ():
            cells = {name: pc.utf8_trim_whitespace(batch[name]) for name in names}
            empty = {name: pc.equal(text, "") for name, text in cells.items()}
            chunk = pa.table({k: self._cleaned(k, text, empty[k]) for k, text in cells.items()})
            if pc.any(functools.reduce(pc.and_, empty.values())).as_py():
                rows = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*batch.columns, ""))
                chunk = chunk.filter(pc.not_equal(rows, ""))
            yield chunk

    def schema(self, names: Sequence[str]) -> pa.Schema:
        candidates = dict.fromkeys(names, _NUMBERS)
        for chunk in self.chunks(names):
            for name in names:
                kinds = candidates[name]
                if kinds and pc.any(pc.match_substring_regex(chunk[name], _IDENTIFIER)).as_py():
                    kinds = []
                while kinds and not _holds(kinds[0], chunk[name]):
                    kinds = kinds[1:]
                candidates[name] = kinds
        return pa.schema({name: [*kinds, pa.string()][0] for name, kinds in candidates.items()})

    def _batches(self) -> Iterator[pa.RecordBatch]:
        def uneven(row: pyarrow.csv.InvalidRow) -> str:
            return "error" if row.text.strip(_FILLER) else "skip"

        options = (
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=2**22,
                skip_rows=self.header_line,
                column_names=self.names,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=uneven
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string())),
        )
        with pyarrow.csv.open_csv(self.path, *options) as reader:
            yield from reader

    def _cleaned(self, name: str, text: pa.Array, empty: pa.Array) -> pa.Array:
        if self.decimal_comma:
            points = text.filter(pc.match_substring_regex(text, _FRACTION.format(".")))
            if len(points):
                raise ValueError(
                    f"column {name!r} has {points[0]}, but other numbers have commas; "
                    "save it with one decimal mark and no thousands separators"
                )
            numbers = pc.match_substring_regex(text, _FRACTION.format(","))
            text = pc.if_else(numbers, pc.replace_substring(text, ",", "."), text)
        return pc.if_else(empty, None, text)


def _cells(line: str, delimiter: str) -> list[str]:
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _has_decimal_commas(rows: list[list[str]], delimiter: str) -> bool:
    cells = [cell for row in rows for cell in row]
    commas, points = (list(filter(re.compile(_FRACTION.format(m)).match, cells)) for m in ",.")
    # Only semicolons show that 1,234 is no thousand.
    in_doubt = delimiter != ";" and all(map(_THOUSANDS.fullmatch, commas))
    return len(commas) >= max(1, len(points)) and not in_doubt


def _holds(kind: pa.DataType, text: pa.ChunkedArray) -> bool:
    try:
        text.cast(kind)
    except pa.ArrowInvalid:
        return False
    return kind == pa.float64() or not text.null_count


def write(path: Path, key: str | None, chunks: Iterable[pa.Table]) -> None:
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    with path.open("wb") as file:
        for index, chunk in enumerate(chunks):
            for field in chunk.schema:
                if pa.types.is_nested(field.type):
                    raise TypeError(f"column {field.name!r} has several values a row")
            options = pyarrow.csv.WriteOptions(include_header=index == 0, delimiter=delimiter)
            pyarrow.csv.write_csv(chunk, file, options)
