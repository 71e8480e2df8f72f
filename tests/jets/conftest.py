import numpy as np
import pytest

from disco_fever.columns import Ragged


def ragged_from(*rows):
    """Each row lists particles as (pt, eta, phi) or (pt, eta, phi, mass)."""
    flat = np.array([[*particle, 0.0][:4] for row in rows for particle in row]).reshape(-1, 4)
    fields = dict(zip(("pt", "eta", "phi", "mass"), flat.T, strict=True))
    return Ragged.from_counts(np.array([len(row) for row in rows]), fields)


@pytest.fixture(scope="session")
def ragged():
    return ragged_from


@pytest.fixture(scope="session")
def random_jets():
    """Jets of 3 to 80 constituents, half of them pions, with many across phi = pi."""
    rng = np.random.default_rng(0)
    rows = []
    for n in [3, 3, *rng.integers(4, 81, 98)]:
        eta = rng.uniform(-2, 2) + rng.normal(0, 0.25, n)
        phi = np.angle(np.exp(1j * (rng.normal(np.pi, 1) + rng.normal(0, 0.25, n))))
        rows.append(np.c_[0.3 + rng.exponential(8, n), eta, phi, rng.choice([0, 0.14], n)])
    return ragged_from(*rows)
