"""Writing this project's HDF5 files of jets.

A plain column is a top-level array. A ragged column is a group with a flat array for each field
and the array `offsets`, at which each jet starts and the last one ends. The root's attributes hold
the format and the provenance.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import h5py

from disco_fever.columns import Array, Columns, Ragged
from disco_fever.io.atomic import atomic
from disco_fever.io.provenance import Record

FORMAT = "disco-fever jets"
FORMAT_VERSION = 1


def write_jets(path: str | Path, columns: Columns, provenance: Record) -> None:
    """Write a table of jets, and a record of how it was made."""
    write_blocks(path, [columns], provenance)


def write_blocks(path: str | Path, blocks: Iterable[Columns], provenance: Record) -> None:
    """Write consecutive blocks of rows as one table, holding one block in memory at a time."""
    with atomic(path) as draft, h5py.File(draft, "w") as file:
        file.attrs["format"] = FORMAT
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["provenance"] = json.dumps(provenance)
        for block in blocks:
            for name, column in block.items():
                if isinstance(column, Ragged):
                    _append_ragged(file.require_group(name), column)
                else:
                    _append(file, name, column)


def _append_ragged(group: h5py.Group, column: Ragged) -> None:
    first = "offsets" not in group
    _append(
        group, "offsets", column.offsets if first else column.offsets[1:] + group["offsets"][-1]
    )
    for field, values in column.fields.items():
        _append(group, field, values)


def _append(group: h5py.Group, name: str, values: Array) -> None:
    if name not in group:
        group.create_dataset(
            name,
            shape=(0,),
            dtype=values.dtype,
            maxshape=(None,),
            chunks=(1 << 15,),
            shuffle=True,
            compression="gzip",
            fletcher32=True,
        )
    array = group[name]
    start = len(array)
    array.resize((start + len(values),))
    array[start:] = values
