import itertools

import fastjet
import numpy as np
import pytest

from disco_fever.columns import Ragged
from disco_fever.errors import InputError
from disco_fever.jets.clustering import cluster_sequence
from disco_fever.jets.kinematics import coordinates, four_momenta, row_numbers
from disco_fever.jets.substructure import VARIABLES, substructure


def from_momenta(vectors):
    """One jet of massless particles."""
    p = np.array(vectors, float).T
    fields = coordinates(np.vstack([p, np.linalg.norm(p, axis=0)]))
    return Ragged(np.array([0, len(vectors)]), {**fields, "mass": np.zeros(len(vectors))})


def boosted(vectors, gamma=4.0):
    """Massless momenta at rest as a whole, sent along x."""
    p = np.array(vectors, float)
    p[:, 0] = gamma * p[:, 0] + np.sqrt(gamma**2 - 1) * np.linalg.norm(p, axis=1)
    return from_momenta(p)


def changed(jets, **fields):
    return Ragged(jets.offsets, {**jets.fields, **fields})


def assert_same(ours, theirs, names=VARIABLES):
    for name in names:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-7, atol=1e-9, err_msg=name)


def test_tau21_c2_and_d2_agree_with_fastjet_contrib(random_jets):
    whole = fastjet.JetDefinition(fastjet.cambridge_algorithm, 10)
    contrib = cluster_sequence(four_momenta(random_jets), random_jets.counts, whole)
    tau = np.asarray(contrib.njettiness("UnnormalizedMeasure", "WTA_KT_Axes", [1, 2], beta=1))
    expected = {name: contrib.exclusive_jets_energy_correlator(func=name) for name in ("c2", "d2")}
    expected["tau21"] = tau[:, 1] / tau[:, 0]
    assert_same(substructure(random_jets), expected, expected)


def test_three_particles_on_a_right_triangle(ragged):
    # The sides are 0.3, 0.4 and 0.5; kT first joins the softest to the hardest.
    jet = ragged([(100, 0, 0), (50, 0, 0.4), (10, 0.3, 0)])
    e1, e2, e3 = 160, 5000 * 0.4 + 1000 * 0.3 + 500 * 0.5, 50_000 * 0.06
    rapidity = np.arctanh(10 * np.sinh(0.3) / (100 + 10 * np.cosh(0.3)))
    eta = np.arcsinh(10 * np.sinh(0.3) / 110)
    d12 = 50**2 * (rapidity**2 + 0.4**2)
    mass2 = 2 * (5000 * (1 - np.cos(0.4)) + 1000 * (np.cosh(0.3) - 1))
    mass2 += 2 * 500 * (np.cosh(0.3) - np.cos(0.4))
    expected = {
        "tau21": 10 * 0.3 / (10 * 0.3 + 50 * 0.4),
        "c2": e3 * e1 / e2**2,
        "d2": e3 * e1**3 / e2**3,
        "sqrt_d12": np.sqrt(d12),
        "z_cut": d12 / (d12 + mass2),
        "kt_dr": np.hypot(eta, 0.4),
    }
    assert_same(substructure(jet), expected, expected)


def test_kt_dr_gives_a_distant_soft_particle_to_the_beam(ragged):
    jet = ragged([(100, 0, 0), (80, 0, 0.2), (30, 0, -0.7)])
    assert substructure(jet)["kt_dr"] == pytest.approx(0.2)


def test_an_octahedron_at_rest_is_as_aplanar_as_can_be():
    # Of its 15 pairs, 12 are at right angles (P2 = -1/2) and 3 are back to back (P2 = 1).
    tilt = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    values = substructure(boosted(10 * np.vstack([tilt, -tilt])))
    assert_same(values, {"aplanarity": 0.5, "fox_wolfram": -0.2}, ["aplanarity", "fox_wolfram"])


def test_a_symmetric_three_body_decay_across_the_flight_line():
    star = [(0, 10 * np.cos(a), 10 * np.sin(a)) for a in 0.3 + np.arange(3) * 2 * np.pi / 3]
    # Each has energy 40 and sin(theta) = 1/4 in the laboratory, and the mass is 30.
    angularity = 3 * 40 * (1 - np.sqrt(15) / 4) ** 3 * 16 / 30
    expected = {"aplanarity": 0, "fox_wolfram": -1 / 8, "planar_flow": 1, "angularity": angularity}
    assert_same(substructure(boosted(star)), expected, expected)


def test_planar_flow_of_a_line_and_of_a_cross():
    line = from_momenta([(50, 10, 0), (50, -10, 0), (70, 0, 0)])
    values = substructure(line)
    assert values["planar_flow"] == pytest.approx(0, abs=1e-12)
    assert np.isfinite(values["angularity"]).all()
    cross = from_momenta([(12, 5, 0), (12, -5, 0), (4, 0, 3), (4, 0, -3)])
    a, b = 2 * 25 / 13, 2 * 9 / 5
    assert substructure(cross)["planar_flow"] == pytest.approx(4 * a * b / (a + b) ** 2)


def test_fox_wolfram_is_the_sum_over_distinct_pairs():
    rest = np.random.default_rng(1).normal(0, 10, (12, 3))
    rest -= rest.mean(axis=0)
    h0 = h2 = 0
    for a, b in itertools.combinations(rest, 2):
        product = np.linalg.norm(a) * np.linalg.norm(b)
        h0 += product
        h2 += product * (3 * (a @ b / product) ** 2 - 1) / 2
    assert substructure(boosted(rest))["fox_wolfram"] == pytest.approx(h2 / h0)


def test_symmetries(random_jets):
    values, fields = substructure(random_jets), random_jets.fields
    assert_same(substructure(changed(random_jets, phi=fields["phi"] + 2.1)), values)
    assert_same(substructure(changed(random_jets, phi=-fields["phi"])), values)
    assert_same(substructure(changed(random_jets, eta=-fields["eta"])), values)
    shuffle = np.lexsort((np.sin(1e4 * fields["pt"]), row_numbers(random_jets.counts)))
    shuffled = changed(random_jets, **{name: column[shuffle] for name, column in fields.items()})
    assert_same(substructure(shuffled), values)
    tripled = substructure(changed(random_jets, pt=3 * fields["pt"], mass=3 * fields["mass"]))
    assert_same(tripled, {**values, "sqrt_d12": 3 * values["sqrt_d12"]})


def test_a_boost_along_the_beam_leaves_all_but_the_laboratory_angles(random_jets):
    massless = changed(random_jets, mass=0 * random_jets.fields["mass"])
    moved = changed(massless, eta=massless.fields["eta"] + 0.7)
    names = set(VARIABLES) - {"planar_flow", "angularity", "kt_dr"}
    assert_same(substructure(moved), substructure(massless), names)


def test_a_jet_does_not_depend_on_its_neighbours(random_jets):
    values = {name: column[40:43] for name, column in substructure(random_jets).items()}
    assert_same(substructure(random_jets[40:43]), values)


def test_two_constituents_are_refused(ragged):
    with pytest.raises(InputError, match="at least 3 constituents"):
        substructure(ragged([(1, 0, 0), (1, 0, 0.1)]))
