import numpy as np
import pytest

from disco_fever.stats.checks import fit_signal, flatness_checks

EDGES = np.linspace(50, 300, 51)
CENTRES = EDGES[:-1] + 2.5
PEAK = np.exp(-((CENTRES - 80) ** 2) / 128)
FALLING = CENTRES**-3 / np.sum(CENTRES**-3)


@pytest.fixture(scope="module")
def check(toy_sample):
    sample = toy_sample(200_000, 5)

    def run(score):
        mass, pt = sample.columns["mass"], sample.columns["pt"]
        table = flatness_checks(score(**sample.columns), sample.signal, mass, second=pt, slices=2)
        return {
            name: [r for r in table if r["check"] == name] for name in {r["check"] for r in table}
        }

    return run


@pytest.mark.parametrize("share", [-0.03, 0, 0.1])
def test_an_injected_signal_is_recovered(share):
    counts = 1e5 * ((1 - share) * FALLING + share * PEAK / PEAK.sum())
    found, _, chi2 = fit_signal(counts, PEAK, EDGES, 3, counts > 0)
    assert (found, chi2) == pytest.approx((share, 0), abs=1e-4)


def test_the_fits_error_matches_the_spread_of_samples():
    samples = np.random.default_rng(0).poisson(1e4 * FALLING, (100, 50))
    found, error, chi2 = np.transpose([fit_signal(c, PEAK, EDGES, 3, FALLING > 0) for c in samples])
    assert found.std() == pytest.approx(error.mean(), rel=0.2)
    assert chi2.mean() == pytest.approx(1, abs=0.1)


def test_a_flat_tagger_passes_every_check(check):
    table = check(lambda clean, **_: clean)
    assert [row["efficiency"] for row in table["inv_jsd"]] == [0.3, 0.5, 0.7]
    assert [round(row["high"]) for row in table["inv_jsd_slice"]] == [350, 400]
    for row in table["inv_jsd"] + table["inv_jsd_slice"]:
        assert row["value"] > row["reference"] / 2
    (spurious,) = table["spurious_signal"]
    assert abs(spurious["value"]) < 3 * spurious["error"]


def test_a_tagger_that_favours_the_peak_fakes_a_signal(check):
    table = check(lambda clean, mass, **_: clean + 0.3 * np.exp(-((mass - 80) ** 2) / 128))
    (spurious,) = table["spurious_signal"]
    assert spurious["value"] > 5 * spurious["error"]
    assert abs(spurious["reference"]) < spurious["error"]


def test_slices_show_sculpting_that_cancels_overall(check):
    table = check(
        lambda clean, mass, pt, **_: clean + 0.3 * np.sign(pt - 350) * (2 * (mass > 80) - 1)
    )
    assert table["inv_jsd"][1]["value"] > 500
    assert all(row["value"] < 50 for row in table["inv_jsd_slice"])


def test_what_cannot_be_measured_is_nan():
    signal = np.arange(200) % 2
    for score, protected in (signal, np.arange(200)), (np.arange(200), np.arange(200) % 3):
        table = flatness_checks(score, signal, protected)
        assert [row["check"] for row in table[-2:]] == ["spurious_signal", "background_fit_chi2"]
        assert np.isnan(table[-2]["value"])
