"""Jet images: centred, rotated and flipped, and stored as lists of lit pixels."""

import numpy as np

from disco_fever.columns import Array, Ragged
from disco_fever.errors import InputError
from disco_fever.jets.kinematics import rounded, row_numbers, row_sums, wrapped


def jet_images(jets: Ragged, pixels: int = 40, width: float = 2.0) -> Ragged:
    """Sum the constituents' pT into a square of `pixels` a side and a total `width` in eta, phi.

    The principal axis runs along the rows' index, and the heavier halves lie at low row and high
    column. The result has the fields `pixel` (row * pixels + column) and `pt`.
    """
    if not 1 <= pixels <= 256:
        raise InputError(f"an image has 1 to 256 pixels a side, not {pixels}")
    counts, jet = jets.counts, row_numbers(jets.counts)
    pt, eta, phi = (jets.fields[name].astype(float) for name in ("pt", "eta", "phi"))
    share = pt / row_sums(pt, counts)[jet]

    def mean(values: Array) -> Array:
        return row_sums(share * values, counts)[jet]

    phi = wrapped(phi - np.arctan2(mean(np.sin(phi)), mean(np.cos(phi))))
    x, y = eta - mean(eta), phi - mean(phi)
    angle = 0.5 * np.arctan2(2 * mean(x * y), mean(x**2 - y**2))
    x, y = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    x = np.where(mean(np.sign(x)) > 0, -x, x)
    y = np.where(mean(np.sign(y)) < 0, -y, y)

    row, column = (np.floor((u / width + 0.5) * pixels).astype(int) for u in (x, y))
    inside = (np.minimum(row, column) >= 0) & (np.maximum(row, column) < pixels)
    lit, target = np.unique(((jet * pixels + row) * pixels + column)[inside], return_inverse=True)
    owner, pixel = np.divmod(lit, pixels**2)
    fields = {"pixel": pixel.astype(np.uint16), "pt": np.bincount(target, pt[inside])}
    return rounded(Ragged.from_counts(np.bincount(owner, minlength=len(jets)), fields))
