"""Hard-scatter events and the pool of pile-up collisions, from Pythia 8."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import ROOT
from tqdm import trange

from disco_fever.columns import Array
from disco_fever.errors import InputError
from disco_fever.io.atomic import atomic
from disco_fever.io.provenance import Record
from disco_fever.jets.matching import MAX_PRONGS, eligible
from disco_fever.simulation import native

SOURCE = """
#pragma cling optimize(2)
#include "Pythia8/Pythia.h"
#include "classes/DelphesPileUpWriter.h"
namespace disco {
void read_pythia(const Pythia8::Event &event, double max_eta, Particles &out) {
  out = Particles();
  for (int i = 0; i < event.size(); ++i) {
    const Pythia8::Particle &p = event[i];
    if (!p.isFinal() || std::abs(p.eta()) > max_eta) continue;
    out.pid.push_back(p.id()); out.charge.push_back(p.chargeType() / 3); out.mass.push_back(p.m());
    out.px.push_back(p.px()); out.py.push_back(p.py()); out.pz.push_back(p.pz());
    out.x.push_back(p.xProd()); out.y.push_back(p.yProd());
    out.z.push_back(p.zProd()); out.t.push_back(p.tProd());
  }
}

void write_pileup(const Particles &p, DelphesPileUpWriter &pool) {
  for (size_t i = 0; i < p.pid.size(); ++i) {
    double e = std::hypot(std::hypot(p.px[i], p.py[i]), std::hypot(p.pz[i], p.mass[i]));
    pool.WriteParticle(p.pid[i], p.x[i], p.y[i], p.z[i], p.t[i], p.px[i], p.py[i], p.pz[i], e);
  }
  pool.WriteEntry();
}
}
"""
LIBRARIES = ("libpythia8", "libDelphes")
#: Where Pythia's event record holds the two particles that leave the hard process.
HARD_OUTGOING = (5, 6)
#: Allows for the size of the forward calorimeter cells and the spread of the vertices.
ETA_MARGIN = 0.4
MAX_FAILURES = 100


def generate_events(
    output: str | Path,
    physics: Record,
    role: str,
    *,
    events: int,
    seed: int,
    shortcuts: bool = True,
) -> None:
    """Generate `events` collisions and write their stable particles and truth to a ROOT file.

    With `shortcuts`, events that fail the truth cuts are left out, and so are particles too far
    forward to join a selected jet or a neighbour that competes for its constituents. Pythia then
    also skips its consistency check of each event.
    """
    disco = native.load(LIBRARIES, SOURCE)
    settings = {
        "Beams:eCM": physics["pythia"]["energy"],
        "PhaseSpace:pTHatMin": physics["pythia"]["pt_hat_min"],
        "PartonLevel:MPI": "on" if physics["pythia"]["multiple_interactions"] else "off",
        "Check:event": "off" if shortcuts else "on",
    }
    pythia, provenance = _start(physics[role]["card"], settings, events, seed)
    match, jets = physics[role]["match"], physics["jets"]
    max_eta = jets["max_eta"] + 2 * jets["radius"] if shortcuts else np.inf
    provenance |= {"match": match, "jets": jets, "shortcuts": shortcuts}

    (event, truth), particles = native.header(), disco.Particles()
    vectors = native.branches(particles, native.PARTICLE_FIELDS)
    with native.writing_events(output, provenance, event, truth, vectors) as tree:
        for number in _collisions(pythia, events):
            _read_truth(pythia, truth)
            if shortcuts and not eligible(truth, match, jets["max_eta"]).any():
                continue
            event[0] = seed << 32 | number
            disco.read_pythia(pythia.event, max_eta, particles)
            tree.Fill()


def generate_pool(
    output: str | Path, physics: Record, *, events: int, seed: int, shortcuts: bool = True
) -> None:
    """Write a folder with minimum-bias collisions in Delphes's format, and their provenance.

    With `shortcuts`, particles too far forward to join a selected jet are left out.
    """
    disco = native.load(LIBRARIES, SOURCE)
    settings = {
        "Beams:eCM": physics["pythia"]["energy"],
        "Check:event": "off" if shortcuts else "on",
    }
    pythia, provenance = _start(physics["detector"]["pileup_card"], settings, events, seed)
    jets = physics["jets"]
    max_eta = jets["max_eta"] + jets["radius"] + ETA_MARGIN if shortcuts else np.inf
    provenance |= {"jets": jets, "shortcuts": shortcuts}

    particles = disco.Particles()
    with atomic(output) as folder:
        folder.mkdir()
        pool = ROOT.DelphesPileUpWriter(str(folder / native.POOL_EVENTS))
        for _ in _collisions(pythia, events):
            disco.read_pythia(pythia.event, max_eta, particles)
            disco.write_pileup(particles, pool)
        pool.WriteIndex()
        del pool  # Closes the file.
        # Delphes ignores failed writes; a whole pool ends with its number of events.
        if np.memmap(folder / native.POOL_EVENTS, mode="r")[-8:].view(">i8")[0] != events:
            raise OSError(f"{output} could not be written; is the disk full?")
        (folder / native.POOL_PROVENANCE).write_text(json.dumps(provenance), encoding="utf-8")


def _start(card: str, settings: Record, events: int, seed: int) -> tuple[Any, Record]:
    """Initialise Pythia from a card, over which the config's settings and the seed prevail."""
    text = native.read_card(card)
    pythia = ROOT.Pythia8.Pythia(str(native.PREFIX / "share/Pythia8/xmldoc"), False)
    pythia.readString("Print:quiet = on")
    fixed = {**settings, "Random:setSeed": "on", "Random:seed": seed}
    commands = "\n".join([text, *(f"{key} = {value}" for key, value in fixed.items())])
    if not pythia.readFile(ROOT.std.istringstream(commands)):
        raise InputError(f"{card}: Pythia does not understand the line that it names above")
    if pythia.flag("PhaseSpace:bias2Selection"):
        raise InputError(
            f"{card}: PhaseSpace:bias2Selection needs event weights, which are not kept"
        )
    if not pythia.init():
        raise InputError(f"{card}: Pythia cannot start with this card and {settings}")
    facts = {"card": text, "settings": settings, "events": events, "seed": seed}
    return pythia, native.native_record("pythia", **facts)


def _collisions(pythia: Any, events: int) -> Iterator[int]:
    """Advance Pythia by one event before yielding each number."""
    for number in trange(events, desc="Pythia", unit="event", mininterval=5):
        if not any(pythia.next() for _ in range(MAX_FAILURES)):
            raise InputError(f"Pythia failed to make an event {MAX_FAILURES} times in a row")
        yield number


def _read_truth(pythia: Any, truth: Array) -> None:
    """Record each outgoing parton, or the last copy of each resonance and its decay products."""
    event = pythia.event
    truth.fill(np.nan)
    for side, index in enumerate(HARD_OUTGOING):
        family = [event[index]]
        if family[0].mother1() != 3:
            raise InputError("the hard process of a Pythia card must have two outgoing particles")
        if family[0].isResonance():
            family = [event[family[0].iBotCopyId()], *_prongs(event, index)]
        if len(family) > 1 + MAX_PRONGS:
            raise InputError(f"a resonance may decay to at most {MAX_PRONGS} prongs")
        for place, particle in enumerate(family):
            truth[:, place, side] = particle.eta(), particle.phi()


def _prongs(event: Any, index: int) -> Iterator[Any]:
    """The particles in which the decay chain of a resonance ends, before they shower."""
    if event[index].isResonance():
        last = event[event[index].iBotCopyId()]
        for daughter in range(last.daughter1(), last.daughter2() + 1):
            yield from _prongs(event, daughter)
    else:
        yield event[index]
