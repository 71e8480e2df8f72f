"""Pile-up and the detector's response, from Delphes."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import ROOT
from tqdm import trange

from disco_fever.errors import InputError
from disco_fever.io.provenance import Record
from disco_fever.jets.matching import eligible
from disco_fever.simulation import native

SOURCE = """
#pragma cling optimize(2)
#include "ExRootAnalysis/ExRootConfReader.h"
#include "classes/DelphesClasses.h"
#include "classes/DelphesFactory.h"
#include "modules/Delphes.h"
#include "modules/Efficiency.h"
#include "modules/Merger.h"
#include "modules/MomentumSmearing.h"
#include "modules/ParticlePropagator.h"
#include "modules/PileUpMerger.h"
#include "modules/SimpleCalorimeter.h"
namespace disco {
struct Objects {
  std::vector<float> pt, eta, phi, mass;
  std::vector<int> charge, kind;
};

void write_delphes(const Particles &p, DelphesFactory &factory, TObjArray &out) {
  for (size_t i = 0; i < p.pid.size(); ++i) {
    Candidate *c = factory.NewCandidate();
    c->PID = p.pid[i]; c->Status = 1; c->Charge = p.charge[i]; c->Mass = p.mass[i];
    c->Momentum.SetXYZM(p.px[i], p.py[i], p.pz[i], p.mass[i]);
    c->Position.SetXYZT(p.x[i], p.y[i], p.z[i], p.t[i]);
    out.Add(c);
  }
}

void drop_distant(TObjArray &particles, const float *axes, int n, double reach, double soft) {
  for (int i = 0, size = particles.GetEntriesFast(); i < size; ++i) {
    const TLorentzVector &p = static_cast<Candidate *>(particles.UncheckedAt(i))->Momentum;
    float pt = std::sqrt(p.Perp2()), eta = asinhf(p.Pz() / pt), phi = atan2f(p.Py(), p.Px());
    bool keep = pt > soft;
    for (int a = 0; a < n; ++a) {
      float deta = eta - axes[a], dphi = M_PI - std::abs(M_PI - std::abs(phi - axes[n + a]));
      keep |= deta * deta + dphi * dphi < reach * reach;
    }
    if (!keep) particles.RemoveAt(i);
  }
  particles.Compress();
}

void read_delphes(const std::vector<TObjArray *> &kinds, Objects &out) {
  out = Objects();
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    for (int i = 0; i < kinds[kind]->GetEntriesFast(); ++i) {
      const Candidate *c = static_cast<Candidate *>(kinds[kind]->UncheckedAt(i));
      const TLorentzVector &p = c->Momentum;
      if (!(p.Pt() > 0)) continue;
      out.pt.push_back(p.Pt()); out.eta.push_back(p.Eta()); out.phi.push_back(p.Phi());
      out.mass.push_back(std::max(p.M(), 0.0));
      out.charge.push_back(c->Charge); out.kind.push_back(kind);
    }
  }
}
}
"""
BASE_CARD = native.PREFIX / "cards/delphes_card_ATLAS.tcl"
#: The energy-flow objects, in the order of their `kind`.
OBJECT_ARRAYS = ("HCal/eflowTracks", "ECal/eflowPhotons", "HCal/eflowNeutralHadrons")
OBJECT_FIELDS = ("pt", "eta", "phi", "mass", "charge", "kind")
#: Particles above this pT in GeV are simulated everywhere, as they may seed a neighbouring jet.
SOFT_PT = 2.0


def simulate_detector(
    source: str | Path,
    output: str | Path,
    physics: Record,
    role: str,
    *,
    pool: str | Path | None,
    seed: int,
    shortcuts: bool = True,
) -> None:
    """Add pile-up to generated events and write their energy-flow objects to a ROOT file.

    With `shortcuts`, soft particles are not simulated where no matched jet can reach them: beyond
    the matching distance plus the jet radius from every eligible parton.
    """
    disco = native.load(["libDelphes"], SOURCE)
    detector, match, jets = physics["detector"], physics[role]["match"], physics["jets"]
    facts = {"card": native.read_card(detector["card"]), "settings": detector, "seed": seed}
    variables = {"RandomSeed": seed, "Collisions": detector["pileup"]}
    if detector["pileup"]:
        if pool is None:
            raise InputError("pile-up needs a pool of minimum-bias events")
        variables["Pool"] = Path(pool) / native.POOL_EVENTS
        facts["pool"] = json.loads((Path(pool) / native.POOL_PROVENANCE).read_bytes())

    reader = _configuration(detector["card"], variables)
    delphes = ROOT.Delphes("Delphes")
    delphes.SetConfReader(reader)
    stable = delphes.ExportArray("stableParticles")
    try:
        delphes.InitTask()
        arrays = ROOT.std.vector["TObjArray*"](list(map(delphes.ImportArray, OBJECT_ARRAYS)))
    except ROOT.std.runtime_error as error:
        raise InputError(f"{detector['card']}: {error.what()}") from error
    first, *rest = (ROOT.BindObject(task, ROOT.ExRootTask) for task in delphes.GetListOfTasks())
    for module in rest:
        if module.InheritsFrom("SimpleCalorimeter"):
            _guard(module)
    prune = shortcuts and detector["pileup"] and match["jet_to_parton"] is not None
    merged = delphes.ImportArray("PileUpMerger/stableParticles") if prune else None

    (event, truth), particles, objects = native.header(), disco.Particles(), disco.Objects()
    inputs = {"event": event, "truth": truth, **native.branches(particles, native.PARTICLE_FIELDS)}
    outputs = native.branches(objects, OBJECT_FIELDS)
    with ROOT.TFile(str(source)) as file:
        events = file["events"]
        for name, buffer in inputs.items():
            events.SetBranchAddress(name, buffer)
        upstream = json.loads(str(file["provenance"]))
        provenance = native.native_record("delphes", **facts, shortcuts=shortcuts, source=upstream)

        with native.writing_events(output, provenance, event, truth, outputs) as tree:
            for entry in trange(events.GetEntries(), desc="Delphes", unit="event", mininterval=5):
                if events.GetEntry(entry) <= 0:
                    raise InputError(f"{source} is damaged at event {entry}")
                delphes.Clear()
                disco.write_delphes(particles, delphes.GetFactory(), stable)
                first.Process()
                if prune:
                    sides = eligible(truth, match, jets["max_eta"])
                    if not sides.any():
                        continue
                    axes = np.ascontiguousarray(truth[:, 0, sides])
                    reach = match["jet_to_parton"] + jets["radius"]
                    disco.drop_distant(merged, axes, axes.shape[1], reach, SOFT_PT)
                for module in rest:
                    module.Process()
                disco.read_delphes(arrays, objects)
                tree.Fill()
    delphes.FinishTask()


def _guard(calorimeter: Any) -> None:
    """Delphes 3.5.1 indexes a calorimeter's list of tracks by particle, and can crash past its end.

    What it reads there reaches no momentum, so making room is enough.
    """
    if offset := calorimeter.IsA().GetDataMemberOffset("fTrackFractions"):
        tracks = ROOT.BindObject(ROOT.addressof(calorimeter) + offset, ROOT.std.vector["double"])
        tracks.reserve(1 << 20)


def _configuration(card: str, variables: Record) -> Any:
    """Read the installed ATLAS card, then the Tcl variables, then this project's card."""
    lines = [f"set {name} {_tcl_word(value)}" for name, value in variables.items()]
    reader = ROOT.ExRootConfReader()
    reader.ReadFile(str(BASE_CARD))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".tcl") as script:
        print(*lines, native.read_card(card), sep="\n", file=script, flush=True)
        try:
            reader.ReadFile(script.name, False)
        except ROOT.std.runtime_error as error:
            raise InputError(f"{card}: {str(error.what()).splitlines()[-1]}") from error
    return reader


def _tcl_word(value: object) -> str:
    return re.sub(r'[\s\\$;"{}\[\]]', r"\\\g<0>", str(value))
