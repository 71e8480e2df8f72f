import numpy as np
import pytest

from disco_fever.stats.reweight import flat_weights


def test_each_class_becomes_flat_and_keeps_its_total():
    rng = np.random.default_rng(0)
    signal = rng.random(20_000) < 0.3
    pt = 300 + 100 * rng.beta(1, np.where(signal, 1.2, 1.6))
    weight = rng.choice([-0.5, 1, 2], len(pt))
    flat = flat_weights(pt, signal, weight, bins=10, bounds=(300, 400))
    for members in signal, ~signal:
        content = np.histogram(pt[members], 10, (300, 400), weights=flat[members])[0]
        assert content == pytest.approx(weight[members].sum() / 10)
    np.testing.assert_array_equal(np.sign(flat), np.sign(weight))


def test_rows_beyond_the_bounds_join_the_edge_bins():
    flat = flat_weights([-5, 0.1, 0.2, 9, 0.3], [0, 0, 0, 0, 1], bins=2, bounds=(0, 1))
    assert flat == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2, 1])


def test_a_bin_whose_weights_cancel_is_dropped():
    flat = flat_weights([1, 1, 1, 2, 2], [0, 0, 0, 0, 1], [0.1, 0.2, -0.3, 1, 1])
    assert flat == pytest.approx([0, 0, 0, 1, 1])
