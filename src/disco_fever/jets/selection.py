"""From energy-flow objects to selected jets: clustering, trimming, matching and cuts."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import awkward as ak
import fastjet
import numpy as np
import uproot
from tqdm import tqdm

from disco_fever.columns import Array, Columns, Ragged, concatenate, take
from disco_fever.errors import InputError
from disco_fever.io.hdf5 import write_jets
from disco_fever.io.provenance import Record, record
from disco_fever.jets.clustering import by_falling_pt, inclusive_jets, jet_coordinates, trim
from disco_fever.jets.kinematics import rounded
from disco_fever.jets.matching import matched

OBJECT_FIELDS = {"pt": "f4", "eta": "f4", "phi": "f4", "mass": "f4", "charge": "i1", "kind": "i1"}
EVENTS_A_BLOCK = 500


def select_jets(source: str | Path, output: str | Path, physics: Record, role: str) -> None:
    """Write the selected jets of a detector shard, with their constituents and the cut flow."""
    with uproot.open(Path(source), array_cache=None) as file:
        upstream = json.loads(str(file["provenance"]))
        tree = file["events"]
        if not tree.num_entries:
            raise InputError(f"no event of {source} passes the truth cuts; loosen {role}.match")
        blocks = map(_unpack, tree.iterate(step_size=EVENTS_A_BLOCK))
        total = math.ceil(tree.num_entries / EVENTS_A_BLOCK)
        progress = tqdm(blocks, "Clustering", total, unit="block", mininterval=5)
        jets, passed = select_from(progress, physics, role)
    flow = {"events generated": upstream["source"]["events"], **passed}
    provenance = record(
        "selection",
        ["numpy", "uproot", "awkward", "fastjet", "h5py"],
        settings={"jets": physics["jets"], "match": physics[role]["match"]},
        cut_flow=flow,
        source=upstream,
    )
    write_jets(output, jets, provenance)


def select_from(
    blocks: Iterable[Columns], physics: Record, role: str
) -> tuple[Columns, Counter[str]]:
    """The selected jets, and the number left after each cut.

    Each block has one row an event, in the columns `event`, `truth` and `objects`.
    """
    flow: Counter[str] = Counter()
    jets = concatenate(
        [_select(events, physics["jets"], physics[role]["match"], flow) for events in blocks]
    )
    return {**jets, "label": np.full(len(jets["event"]), role == "signal", np.int8)}, flow


def _unpack(events: ak.Array) -> Columns:
    fields = {k: np.asarray(ak.flatten(events[k])).astype(t) for k, t in OBJECT_FIELDS.items()}
    objects = Ragged.from_counts(np.asarray(ak.num(events.pt)), fields)
    return {
        "event": np.asarray(events.event),
        "truth": np.asarray(events.truth),
        "objects": objects,
    }


def _select(events: Columns, cuts: Record, match: Record, flow: Counter[str]) -> Columns:
    def passing(step: str, table: Columns, keep: Array) -> Columns:
        flow[step] += int(keep.sum())
        return take(table, keep)

    flow["events clustered"] += len(events["event"])
    # Trimming only lowers pT, so softer jets cannot pass.
    row, constituents = inclusive_jets(
        rounded(events["objects"]), fastjet.antikt_algorithm, cuts["radius"], cuts["pt"][0]
    )
    flow["jets above the lower pT cut"] += len(row)
    jets: Columns = {"row": row, "constituents": constituents}
    if cuts["leading_only"]:
        jets = passing("leading jet", jets, _leading(row, jet_coordinates(constituents)["pt"]))
    if cuts["trim"]:
        jets = {**jets, "constituents": trim(jets["constituents"], **cuts["trim"])}

    jets = passing("constituents", jets, jets["constituents"].counts >= cuts["min_constituents"])
    jets = {**jets, **jet_coordinates(jets["constituents"])}
    jets = passing("eta", jets, np.abs(jets["eta"]) < cuts["max_eta"])
    axes = np.stack([jets["eta"], jets["phi"]])
    truth = np.moveaxis(events["truth"][jets["row"]], 0, -1)
    jets = passing("truth match", jets, matched(axes, truth, match, cuts["max_eta"]))
    for name in ("pt", "mass"):
        low, high = cuts[name] or (0, np.inf)
        jets = passing(name, jets, (low <= jets[name]) & (jets[name] <= high))

    return {
        "event": events["event"][jets["row"]],
        **{name: jets[name].astype(np.float32) for name in ("mass", "pt", "eta")},
        "constituents": by_falling_pt(jets["constituents"]),
    }


def _leading(row: Array, pt: Array) -> Array:
    hardest = np.zeros(row.max(initial=0) + 1)
    np.maximum.at(hardest, row, pt)
    return np.equal(pt, hardest[row])
