"""CPU seconds a selected jet, from generator to HDF5, against DelphesPythia8 and its pile-up card.

Start-up counts on both sides. Making the pool of pile-up collisions counts on neither.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import uproot

from benchmarks.harness import Row, report
from benchmarks.simulation_chain import REPOSITORY, call, execute, make_pool, make_shard, physics_of
from disco_fever.columns import Array, Columns, Ragged
from disco_fever.io.datasets import count_jets
from disco_fever.io.hdf5 import write_jets
from disco_fever.io.provenance import Record
from disco_fever.jets.features import features
from disco_fever.jets.matching import TRUTH_SHAPE
from disco_fever.jets.selection import EVENTS_A_BLOCK, select_from

CASES = {"qcd": "background", "w": "signal"}
OBJECTS = {"pt": "PT", "eta": "Eta", "phi": "Phi", "mass": "Mass", "charge": "Charge"}
HISTORY = ("PID", "D1", "D2", "Eta", "Phi")


def stock_chain(output: Path, physics: Record, role: str, pool: Path, events: int) -> Path:
    """Run DelphesPythia8 on the installed pile-up card, and then this project's clustering."""
    cards = shutil.copytree(Path(sys.prefix, "cards"), output.with_name(f"{role}_cards"))
    card, commands, root = cards / "stock.tcl", cards / "stock.cmnd", output.with_suffix(".root")
    card.write_text(
        "source delphes_card_ATLAS_PileUp.tcl"
        + f"\nset RandomSeed 1\nset PileUpMerger::PileUpFile {{{pool / 'events.pileup'}}}"
        + f"\nset PileUpMerger::MeanPileUp {physics['detector']['pileup']}\n"
    )
    commands.write_text(
        (REPOSITORY / physics[role]["card"]).read_text()
        + f"\nMain:numberOfEvents = {events}\nBeams:eCM = {physics['pythia']['energy']}"
        + f"\nPhaseSpace:pTHatMin = {physics['pythia']['pt_hat_min']}\n"
    )
    execute(Path(sys.prefix, "bin/DelphesPythia8"), card, commands, root)
    call("benchmarks.simulation:cluster_stock_file", root, output, physics, role)
    root.unlink()
    return output


def cluster_stock_file(source: str, output: str, physics: Record, role: str) -> None:
    jets, _ = select_from(stock_events(source), physics, role)
    write_jets(output, {**jets, **features(jets["constituents"], 40, 2.0)}, {})


def stock_events(source: str) -> Iterator[Columns]:
    names = {f"ParticleFlowCandidate.{branch}": name for name, branch in OBJECTS.items()}
    history = [f"Particle.{branch}" for branch in HISTORY]
    with uproot.open(source) as file:
        for events in file["Delphes"].iterate(
            filter_name=[*names, *history], step_size=EVENTS_A_BLOCK, library="np"
        ):
            fields = {name: np.concatenate(events[branch]) for branch, name in names.items()}
            counts = np.array([len(pt) for pt in events["ParticleFlowCandidate.PT"]])
            yield {
                "event": np.arange(len(counts)),
                "truth": np.array(list(map(stock_truth, *(events[name] for name in history)))),
                "objects": Ragged.from_counts(counts, fields),
            }


def stock_truth(pid: Array, first: Array, last: Array, eta: Array, phi: Array) -> Array:
    """The truth of a dijet or WW event from Delphes's copy of the event record."""
    truth = np.full(TRUTH_SHAPE, np.nan)
    for side, index in enumerate((4, 5)):
        family = [index]
        while abs(pid[family[0]]) == 24:
            daughters = [first[family[0]], last[family[0]]]
            copies = [i for i in daughters if pid[i] == pid[index]]
            if not copies:
                family += daughters
                break
            family = copies[:1]
        truth[:, : len(family), side] = eta[family], phi[family]
    return truth


def cpu_seconds_a_jet(chain: Callable[[], Path]) -> float:
    def spent() -> float:
        return os.times().children_user + os.times().children_system

    start = spent()
    jets = count_jets(chain())
    seconds = spent() - start
    print(f"  {jets:,} jets in {seconds:.1f} s", file=sys.stderr)
    return seconds / jets


def rows(folder: Path, events: int, stock: int) -> Iterator[Row]:
    physics, output = physics_of("w"), folder / "jets.h5"
    pool = make_pool(folder / "pool", physics, 3000)
    whole_pool = make_pool(folder / "whole_pool", physics, 3000, shortcuts=False)
    for case, role in CASES.items():
        ours = partial(make_shard, output, physics, role, pool=pool, events=events)
        baseline = partial(stock_chain, output, physics, role, whole_pool, stock)
        yield case, cpu_seconds_a_jet(ours), cpu_seconds_a_jet(baseline)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000, help="for this project's chain")
    parser.add_argument("--stock-events", type=int, default=3000, help="for DelphesPythia8")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report("simulation", rows(Path(folder), args.events, args.stock_events))


if __name__ == "__main__":
    main()
