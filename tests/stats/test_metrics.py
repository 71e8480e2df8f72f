import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import norm

from disco_fever.errors import InputError
from disco_fever.stats.metrics import evaluate, spectra


def rows(n=20_000, seed=0, leak=0.0):
    """Unit normal scores 1.5 apart, so that the rejection is known."""
    rng = np.random.default_rng(seed)
    signal = np.arange(n) % 4 == 0
    mass = rng.uniform(50, 300, n)
    return rng.normal(1.5 * signal + leak * (mass - 175) / 125), signal, mass


@pytest.mark.parametrize("efficiency", [0.3, 0.5, 0.9])
def test_rejection_of_two_gaussians(efficiency):
    result = evaluate(*rows(100_000), efficiency=efficiency)
    expected = 1 / norm.sf(1.5 + norm.isf(efficiency))
    assert result["r50"] == pytest.approx(expected, abs=3 * result["r50_err"])
    assert (result["n_signal"], result["n_background"]) == (25_000, 75_000)


def test_divergences_and_spectra_match_a_direct_calculation():
    score, signal, mass = rows(leak=0.5)
    passes = score[~signal] >= np.sort(score[signal])[2500]
    passed, failed = (np.histogram(mass[~signal][s], 50, (60, 250))[0] for s in (passes, ~passes))
    result = evaluate(score, signal, mass, bounds=(60, 250))
    assert result["r50"] == pytest.approx(1 / passes.mean())
    assert result["inv_jsd50"] == pytest.approx(jensenshannon(passed, failed, base=2) ** -2)
    inclusive = jensenshannon(passed, passed + failed, base=2) ** -2
    assert result["inv_jsd50_inclusive"] == pytest.approx(inclusive)
    histograms = spectra(score, signal, mass, bounds=(60, 250))
    np.testing.assert_array_equal(histograms["after"], passed)
    np.testing.assert_array_equal(histograms["before"], passed + failed)
    assert (histograms["low"][0], histograms["high"][-1]) == (60, 250)


@pytest.mark.parametrize(("leak", "signed"), [(0, False), (0.5, False), (0, True)])
def test_errors_and_ceiling_match_independent_samples(leak, signed):
    results = []
    for seed in range(40):
        weight = np.random.default_rng(seed + 99).choice([-1, 1, 1, 1, 1, 3], 30_000)
        results.append(evaluate(*rows(30_000, seed, leak), weight if signed else None, bins=20))
    column = {key: np.array([result[key] for result in results]) for key in results[0]}
    for key in "r50", "inv_jsd50":
        claimed = np.mean(column[f"{key}_err"] / column[key])
        assert claimed == pytest.approx(np.log(column[key]).std(), rel=0.3)
    if not leak:
        ceiling = column["inv_jsd50_ceiling"].mean()
        assert 1 / np.mean(1 / column["inv_jsd50"]) == pytest.approx(ceiling, rel=0.15)


def test_ceiling_matches_its_formula():
    result = evaluate(*rows(100_000))
    passed = 75_000 / result["r50"]
    formula = 8 * np.log(2) / (49 * (1 / passed + 1 / (75_000 - passed)))
    assert result["inv_jsd50_ceiling"] == pytest.approx(formula, rel=0.04)


def test_weights_act_as_repeated_and_cancelled_rows():
    score, signal, mass = rows(leak=0.5)
    repeats = np.random.default_rng(1).integers(0, 4, len(score))
    repeated = [np.repeat(column, repeats) for column in (score, signal, mass)]
    doubled = [np.tile(column, 2) for column in (score, signal, mass)]
    weight = 1e-7 * np.append(repeats + 1, -np.ones(len(score)))
    expected = evaluate(*repeated, bounds=(50, 300))
    result = evaluate(*doubled, weight, bounds=(50, 300))
    for key in "r50", "inv_jsd50", "inv_jsd50_inclusive":
        assert result[key] == pytest.approx(expected[key])


def test_tied_scores_share_the_cut_whatever_the_order_of_rows():
    _, signal, mass = rows()
    result = evaluate(np.ones(len(mass)), signal, np.sort(mass))
    assert result["r50"] == pytest.approx(2)
    assert 0.5 < result["inv_jsd50"] / result["inv_jsd50_ceiling"] < 2
    score = np.array([1, 1, 1, 0] + [1] + 5 * [0])
    assert evaluate(score, np.arange(10) < 4, np.arange(10))["r50"] == pytest.approx(6 / (2 / 3))


def test_no_background_or_all_of_it_passes():
    _, signal, mass = rows(400)
    perfect, inverted = evaluate(signal, signal, mass), evaluate(~signal, signal, mass)
    assert (perfect["r50"], inverted["r50"]) == (np.inf, 1)
    for key in "inv_jsd50", "inv_jsd50_err", "inv_jsd50_ceiling":
        assert np.isnan([perfect[key], inverted[key]]).all()


def test_a_long_tail_or_an_outlier_does_not_hide_sculpting():
    score, signal, mass = rows(leak=0.5)
    expected = evaluate(score, signal, mass)["inv_jsd50"]
    for protected in np.exp(mass / 5), np.where(np.arange(len(mass)) == 1, -1e9, mass):
        assert evaluate(score, signal, protected)["inv_jsd50"] == pytest.approx(expected, rel=0.05)


def test_a_discrete_variable_has_a_bin_a_value():
    score, signal, _ = rows()
    protected = np.resize([0, 1, 1000], len(score))
    np.testing.assert_array_equal(spectra(score, signal, protected)["before"], [5000] * 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": [1, np.nan, 3, np.inf]}, "score is NaN or infinite in 2 rows, first in row 1"),
        ({"score": [1, 2, 3]}, r"shape \(3,\), where \(4,\)"),
        ({"score": list("abcd")}, "score must be numbers"),
        ({"signal": [1, 1, -1, -1]}, "found -1, 1"),
        ({"signal": [1, 1, 1, 1]}, "no background rows"),
        ({"score": [], "signal": [], "protected": []}, "no signal rows"),
        ({"weight": [1, 1, 1, -2]}, "background weights sum to -1"),
        ({"protected": [1, 2, 7, 7]}, "is 7 in every background row"),
        ({"bounds": (50, 300)}, "runs from 3 to 4"),
        ({"bounds": (5, 1)}, "a low and a higher"),
        ({"efficiency": 50}, "between 0 and 1"),
        ({"bins": 1}, "2 or more"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    good = {"score": [4, 2, 3, 1], "signal": [1, 1, 0, 0], "protected": [1, 2, 3, 4]}
    with pytest.raises(InputError, match=message):
        evaluate(**good | change)
