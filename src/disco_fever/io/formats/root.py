"""ROOT files: TTrees and RNTuples are read, TTrees are written."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import awkward as ak
import pyarrow as pa
import uproot

from disco_fever.io.formats.base import (
    TableReader,
    arrays_of,
    is_list,
    is_text,
    only_table,
    rows_at_once,
    to_numpy,
)

_TABLES = ["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"]


class Reader(TableReader):
    def __init__(self, path: Path, key: str | None, stack: ExitStack) -> None:
        # An open file keeps uproot from reading the path as a URL or an object's name.
        source = stack.enter_context(path.open("rb"))
        file = stack.enter_context(uproot.open(source, array_cache=None))
        if (size := path.stat().st_size) < file.file.fEND:
            raise ValueError(f"it is truncated: {size:,} of {file.file.fEND:,} bytes are there")
        self.key = only_table(file.keys(cycle=False, filter_classname=_TABLES), key)
        self.tree = file[self.key]
        if isinstance(self.tree, uproot.TTree):
            branches = self.tree.itervalues(recursive=True)
            self.names = [branch.name for branch in branches if not branch.branches]
        else:
            self.names = self.tree.keys(recursive=False)

    def chunks(self, names: Sequence[str]) -> Iterator[pa.Table]:
        wanted, step = set(names), rows_at_once(32 * len(names))
        if isinstance(self.tree, uproot.TTree):
            chunks = self.tree.iterate(
                filter_branch=lambda branch: branch.name in wanted, step_size=step, how=dict
            )
        else:
            chunks = self.tree.iterate(list(names), step_size=step)
        for chunk in chunks:
            yield pa.table({name: ak.to_arrow(chunk[name], extensionarray=False) for name in names})


def write(path: Path, key: str | None, chunks: Iterable[pa.Table]) -> None:
    with uproot.recreate(path.open("w+b")) as file:
        tree = None
        for chunk in chunks:
            branches = {name: _branch(name, column) for name, column in arrays_of(chunk).items()}
            if tree is None:
                counters = _counters(branches)
                types = {name: branch.type.content for name, branch in branches.items()}
                tree = file.mktree(key or "tree", types, counter_name=counters.__getitem__)
            tree.extend(branches)


def _branch(name: str, column: pa.Array) -> ak.Array:
    """The column in a type that a TTree can hold."""
    if is_list(column.type):
        counts = to_numpy(name, column.value_lengths())
        return ak.unflatten(to_numpy(name, column.flatten()), counts)
    if is_text(column.type) and not column.null_count:
        return ak.drop_none(ak.from_arrow(column))
    values = to_numpy(name, column)
    if values.dtype.kind in "mM":
        raise TypeError(f"column {name!r} has type {column.type}")
    return ak.Array(values.astype("float32") if values.dtype == "float16" else values)


def _counters(branches: dict[str, ak.Array]) -> dict[str, str]:
    """For each branch, a name for its length that would replace none of the other columns."""
    counters = {}
    for name in branches:
        counters[name] = f"n{name}"
        while counters[name] in branches:
            counters[name] += "_"
    return counters
