"""Pythia, Delphes and FastJet for real, on a few hundred events."""

import numpy as np
import pytest
import uproot

from benchmarks.simulation_chain import call, make_pool, make_shard, physics_of
from disco_fever.io.datasets import read_jets, read_provenance
from disco_fever.jets.kinematics import separation
from disco_fever.jets.substructure import VARIABLES

W = physics_of("w")
GENERATE = "disco_fever.simulation.pythia:generate_events"
DETECT = "disco_fever.simulation.delphes:simulate_detector"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("chain") / "a [b] {c"


@pytest.fixture(scope="module")
def pool(folder):
    """Without diffraction, for which Pythia takes ten seconds to start."""
    folder.mkdir(exist_ok=True)
    (card := folder / "pool.cmnd").write_text("SoftQCD:nonDiffractive = on\nSoftQCD:elastic = on\n")
    return make_pool(folder / "pool", {**W, "detector": {"pileup_card": card}}, 200)


@pytest.fixture(scope="module")
def w_shard(folder, pool):
    return make_shard(folder / "w.h5", W, "signal", pool=pool, events=200)


@pytest.fixture(scope="module")
def generated(folder):
    call(GENERATE, folder / "events.root", W, "signal", events=30, seed=5)
    return folder / "events.root"


def test_w_jets_peak_at_the_w_mass(w_shard):
    jets = read_jets(w_shard)
    assert len(jets["label"]) == pytest.approx(0.39 * 200, rel=0.35)
    assert np.median(jets["mass"]) == pytest.approx(81, abs=5)
    assert (np.abs(jets["pt"] - 350) <= 50).all()
    assert all(np.isfinite(jets[name]).all() for name in VARIABLES)
    kind, charge = (jets["constituents"].fields[name] for name in ("kind", "charge"))
    assert set(kind) == {0, 1, 2}
    assert (np.abs(charge) == (kind == 0)).all()


def test_the_provenance_reaches_back_to_the_generator(w_shard):
    selection = read_provenance(w_shard)["source"]
    detector = selection["source"]
    generator = detector["source"]
    assert selection["settings"]["jets"] == W["jets"]
    assert selection["cut_flow"]["events generated"] == 200
    assert len({detector["seed"], generator["seed"], detector["pool"]["seed"]}) == 3
    assert "ffbar2WW" in generator["card"]
    assert {"pythia8", "delphes", "root_base"} <= detector["versions"].keys()


def test_the_same_seeds_give_the_same_file(folder, pool, w_shard):
    again = make_shard(folder / "again.h5", W, "signal", pool=pool, events=200)
    assert again.read_bytes() == w_shard.read_bytes()


def test_top_jets_peak_at_the_top_mass(folder):
    jets = read_jets(
        make_shard(folder / "t.h5", physics_of("top"), "signal", pool=None, events=200)
    )
    assert np.median(jets["mass"]) == pytest.approx(173, abs=10)
    assert len(set(jets["event"])) == len(jets["event"]) > 20


def test_the_shortcut_keeps_what_lies_within_reach(folder, pool, generated):
    def tracks(shortcuts):
        """The number of tracks near a parton, and far from both."""
        output = folder / "objects.root"
        call(DETECT, generated, output, W, "signal", pool=pool, seed=1, shortcuts=shortcuts)
        with uproot.open(output) as file:
            events = file["events"].arrays(library="np")
        distances = [
            separation(np.stack([eta, phi])[:, kind == 0, None], truth[:, None, 0]).min(axis=1)
            for eta, phi, kind, truth in zip(*map(events.get, names), strict=True)
            if (separation(truth[:, 1:3], truth[:, :1]) < 0.75).all()
        ]
        return np.histogram(np.concatenate(distances), [0, 1.7, 1.8, 10])[0][::2]

    names = "eta", "phi", "kind", "truth"
    (near, far), (all_near, all_far) = tracks(True), tracks(False)
    assert near == pytest.approx(all_near, rel=0.25)
    assert far < 0.1 * all_far


def test_mistakes_in_cards_are_refused(folder, pool, generated):
    (card := folder / "card").write_text("HardQCD:all = on\nHardQCD:al = on\n")
    physics = {**W, "signal": {**W["signal"], "card": card}}
    with pytest.raises(RuntimeError, match=r"InputError: .*card: Pythia does not understand"):
        call(GENERATE, folder / "no.root", physics, "signal", events=1, seed=1)
    physics = {**W, "detector": {**W["detector"], "card": card}}
    with pytest.raises(RuntimeError, match=r"InputError: .*card: .*HardQCD:all"):
        call(DETECT, generated, folder / "no.root", physics, "signal", pool=pool, seed=1)
    assert not (folder / "no.root").exists()


def test_the_detector_skips_events_that_nothing_can_match(folder, pool, generated):
    signal = {**W["signal"], "match": {**W["signal"]["match"], "prongs_to_parton": 0.3}}
    output = folder / "tighter.root"
    call(DETECT, generated, output, {**W, "signal": signal}, "signal", pool=pool, seed=1)
    with uproot.open(generated) as before, uproot.open(output) as after:
        assert 0 < after["events"].num_entries < before["events"].num_entries
