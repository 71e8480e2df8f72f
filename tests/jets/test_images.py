import numpy as np
import pytest

from disco_fever.columns import Ragged
from disco_fever.errors import InputError
from disco_fever.jets.images import jet_images
from disco_fever.jets.kinematics import row_numbers


def dense(images):
    out = np.zeros((len(images), 1600))
    out[row_numbers(images.counts), images.fields["pixel"]] = images.fields["pt"]
    return out.reshape(-1, 40, 40)


def test_a_jet_worked_out_by_hand(ragged):
    # The centroid is at the origin, the principal axis lies along phi, and one pixel is 0.05 wide.
    prongs = [(100, 0.01, 0.11), (100, 0.01, 0.11), (100, 0.01, -0.22)]
    jet = ragged([*prongs, (25, -0.12, 0.0)])
    image = dense(jet_images(jet))[0]
    assert image[17, 20] == 200
    assert image[24, 20] == 100
    assert image[19:21, 17].sum() == 25
    assert image.sum() == 325


def test_what_falls_outside_is_dropped(ragged):
    jet = ragged([(300, 0, 0), (1, 0.1, 0), (1, 0, 1.2)])
    assert dense(jet_images(jet)).sum() == 301
    assert dense(jet_images(jet, width=3)).sum() == 302


def test_shifts_turns_and_reflections_give_the_same_image(random_jets):
    eta, phi = random_jets.fields["eta"], random_jets.fields["phi"] % (2 * np.pi)
    first = np.repeat(phi[random_jets.offsets[:-1]], random_jets.counts)
    plane = (eta + 1j * np.angle(np.exp(1j * (phi - first)))).conj() * np.exp(0.8j) + 0.4
    moved = Ragged(
        random_jets.offsets, {**random_jets.fields, "eta": plane.real, "phi": plane.imag}
    )
    np.testing.assert_array_equal(dense(jet_images(moved)), dense(jet_images(random_jets)))


def test_the_heavier_halves_lie_at_low_row_and_high_column(random_jets):
    images = dense(jet_images(random_jets, width=4))
    half = images.sum(axis=(1, 2)) / 2
    assert (images[:, :20].sum(axis=(1, 2)) > 0.999 * half).all()
    assert (images[:, :, 20:].sum(axis=(1, 2)) > 0.999 * half).all()


def test_more_pixels_than_the_format_holds_are_refused(random_jets):
    with pytest.raises(InputError, match="256"):
        jet_images(random_jets, pixels=257)
