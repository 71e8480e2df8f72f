"""Cuts on the generator's truth.

An event's truth is an array of shape `TRUTH_SHAPE`: eta and phi, of each of the two particles
that leave the hard process ("partons", though they may be W bosons or top quarks), first of the
parton itself and then of the prongs it decays to. Unused places hold NaN.
"""

import numpy as np

from disco_fever.columns import Array
from disco_fever.io.provenance import Record
from disco_fever.jets.kinematics import separation

MAX_PRONGS = 4
TRUTH_SHAPE = (2, 1 + MAX_PRONGS, 2)


def eligible(truth: Array, match: Record, max_eta: float) -> Array:
    """Which of the two partons a selected jet could match, whatever the detector does.

    Further axes of `truth` carry over to the result.
    """
    partons, prongs = truth[:, :1], truth[:, 1:]
    central = _within(np.abs(partons[0]) - max_eta, match["jet_to_parton"])
    collimated = _within(separation(prongs, partons), match["prongs_to_parton"])
    return central & collimated


def matched(axes: Array, truth: Array, match: Record, max_eta: float) -> Array:
    """Which jets match an eligible parton. The last axis of both arrays runs over jets."""
    distance = separation(truth, axes)
    near = _within(distance[:1], match["jet_to_parton"])
    contained = _within(distance[1:], match["prongs_to_jet"])
    return np.asarray((eligible(truth, match, max_eta) & near & contained).any(axis=0))


def _within(distances: Array, limit: float | None) -> Array:
    """Whether every distance along the first axis, NaN aside, is below the limit."""
    return np.asarray(~(distances >= (np.inf if limit is None else limit)).any(axis=0))
