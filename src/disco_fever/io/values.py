"""Checks that turn a user's columns into numbers and classes."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disco_fever.columns import Array
from disco_fever.errors import InputError
from disco_fever.io.formats.base import is_list, is_text

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_MISSING_LABELS = {"", "nan", "na", "n/a", "#n/a", "null"}
_MOST_LABELS = 1000


def numbers(source: object, name: str, column: pa.Array, start: int = 0) -> Array:
    """One float a row, NaN where it is missing. The column begins at row `start` of `source`."""
    column = _scalars(source, name, column)
    if is_text(column.type):
        column = _parsed(source, name, column, start)
    elif pa.types.is_temporal(column.type) or pa.types.is_binary(column.type):
        raise InputError(f"{source}: column {name!r} has type {column.type}, not numbers")
    if column.type != pa.float32():
        column = column.cast(pa.float64(), safe=False)
    values: Array = column.to_numpy(zero_copy_only=False)
    return values


def _scalars(source: object, name: str, column: pa.Array) -> pa.Array:
    if pa.types.is_fixed_size_list(column.type) and column.type.list_size == 1:
        column = pc.list_element(column, 0)
    if pa.types.is_nested(column.type):
        shape = "is jagged" if is_list(column.type) else "has several values a row"
        raise InputError(f"{source}: column {name!r} {shape}; one value a row is needed")
    return column


def _parsed(source: object, name: str, text: pa.Array, start: int) -> pa.Array:
    for kind in (pa.float64(), pa.bool_()):
        try:
            return text.cast(kind)
        except pa.ArrowInvalid:
            continue
    row = pc.index(pc.match_substring_regex(text, _NUMBER), False).as_py()
    raise InputError(
        f"{source}: column {name!r} has {text[row].as_py()[:40]!r}, which is not a number, "
        f"in {_row(start + row)}"
    )


def _row(index: int) -> str:
    return f"row {index} (counting from 0)"


def require_finite(source: object, name: str, chunks: Iterable[Array]) -> None:
    """Refuse a column with NaN or infinity, saying how many and where."""
    count = first = start = 0
    for values in chunks:
        bad = np.flatnonzero(~np.isfinite(values))
        first = start + bad[0] if len(bad) and not count else first
        count += len(bad)
        start += len(values)
    if count:
        raise InputError(
            f"{source}: column {name!r} has {count:,} NaN, infinite or empty "
            f"value{'s' * (count > 1)}, the first in {_row(first)}"
        )


class Labels:
    """Tells signal from background in a label column, over any number of chunks and files."""

    def __init__(self, name: str, signal_label: object = None) -> None:
        self.name = name
        self.signal_label = signal_label
        #: Each distinct label, as it was first written.
        self.seen: dict[object, str] = {}

    def signal(self, source: object, column: pa.Array) -> Array:
        """1 for signal, 0 for background and NaN where the label is missing."""
        encoded = _scalars(source, self.name, column).dictionary_encode(null_encoding="encode")
        written = encoded.dictionary[: _MOST_LABELS + 1].to_pylist()
        labels = [_label(value) for value in written]
        for label, value in zip(labels, written, strict=True):
            if label is not None:
                self.seen.setdefault(label, f"{value:g}" if type(value) is float else str(value))
        if max(len(self.seen), len(written)) > _MOST_LABELS:
            raise InputError(
                f"{source}: column {self.name!r} has over {_MOST_LABELS:,} distinct values "
                f"({self._listed()}), so it is no label"
            )
        wanted = 1 if self.signal_label is None else _label(self.signal_label)
        classes = [np.nan if label is None else label == wanted for label in labels]
        signal: Array = np.array(classes, np.float32)[encoded.indices.to_numpy()]
        return signal

    def check(self, option: str) -> None:
        """Refuse labels that leave the signal in doubt. `option` sets the signal label."""
        has = f"column {self.name!r} has the values {self._listed()}"
        if len(self.seen) == 1:
            raise InputError(
                f"column {self.name!r} has a single class, {self._listed()}: "
                "both signal and background are needed"
            )
        if self.signal_label is None and set(self.seen) != {0, 1}:
            raise InputError(f"{has}, not 0 and 1: say which is signal with {option}")
        if self.signal_label is not None and _label(self.signal_label) not in self.seen:
            raise InputError(f"{has}, but not the signal label {self.signal_label}")

    def _listed(self) -> str:
        values = [" ".join(value.split())[:30] for value in sorted(self.seen.values())]
        return ", ".join(values[:12] + ["..."] * (len(values) > 12))


def _label(value: object) -> object:
    """One spelling for 1, 1.0, "+1" and "TRUE", and for words in any case; None if missing."""
    text = "" if value is None else str(value).strip().casefold()
    if text in _MISSING_LABELS:
        return None
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
