"""The networks that read images and constituents."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from disco_fever import InputError, evaluate, load_model
from disco_fever.columns import Ragged
from disco_fever.taggers.cnn import CNN
from disco_fever.taggers.particles import Particles
from disco_fever.taggers.sparse_front import sparse_front
from disco_fever.taggers.wide_layers import from_patches, pooled
from disco_fever.training.bundle import save_model


def with_two_prongs(sample):
    """Jets whose opening angle is set by the mass, and whose pT sharing by `clean`."""
    n, columns = len(sample), sample.columns
    share = 1 / (1 + np.exp(-columns["clean"]))
    pt = np.stack([5 + 20 * share, 5 - 4 * share, np.full(n, 0.5)], 1).astype(np.float32).ravel()
    eta = np.stack([np.zeros(n), columns["mass"] / 400, np.full(n, -0.1)], 1).ravel()
    phi, ones = np.tile([0, 0, 0.2], n), np.ones(3 * n, np.int8)
    pixel = 40 * (20 + 20 * eta).astype(int) + (20 + 20 * phi).astype(int)
    fields = {"pt": pt, "eta": eta, "phi": phi, "charge": ones, "kind": 0 * ones}
    ragged = {
        "image": Ragged.from_counts(np.full(n, 3), {"pixel": pixel, "pt": pt}),
        "constituents": Ragged.from_counts(np.full(n, 3), fields),
    }
    return replace(sample, columns={**columns, **ragged})


@pytest.mark.parametrize(
    "tagger",
    [{"kind": "cnn", "epochs": 3}, {"kind": "particles", "length": 4, "epochs": 8}],
    ids=["cnn", "particles"],
)
def test_disco_flattens_a_network_that_learns_the_mass(
    toy_job, toy_sample, device, tmp_path, tagger
):
    tagger = {**tagger, "batch_size": 200, "learning_rate": 2e-3}
    job = toy_job(tagger, n=2400, strengths=[0, 10], device=device)
    job = replace(job, train=with_two_prongs(job.train), val=with_two_prongs(job.val[:400]))
    test, results = with_two_prongs(toy_sample(6000, 3)), []
    for fit in job.fit("disco", warm_up=3):
        save_model(fit.model, tmp_path / "model")
        score = load_model(tmp_path / "model").score(test.columns)
        results.append(evaluate(score, test.signal, test.columns["mass"], bins=15))
    plain, flat = results
    assert plain["r50"] > flat["r50"] > 6
    assert flat["inv_jsd50"] > 2 * plain["inv_jsd50"]


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-4), (True, 0.1)])
@pytest.mark.parametrize(
    "front",
    [sparse_front, lambda images, first, second: pooled(from_patches(images, first), second)],
    ids=["sparse", "wide"],
)
def test_the_fast_layers_equal_the_plain_ones(front, bfloat16, tolerance):
    torch.manual_seed(0)
    network = CNN(["image"])
    layers = nn.Sequential(network.first, nn.ReLU(), network.second, nn.ReLU(), nn.MaxPool2d(2))
    images = torch.rand(4, 1, 40, 40) * 20 * (torch.rand(4, 1, 40, 40) < 0.02)
    images[0], images[1, 0, ::39, ::39], images[2] = 0, 7, torch.rand(40, 40)
    upstream = torch.rand(4, 32, 19, 19)

    def results(output):
        return output, *torch.autograd.grad((output * upstream).sum(), list(layers.parameters()))

    with torch.autocast("cpu", enabled=bfloat16):
        output = front(images, network.first, network.second)
    for ours, plain in zip(results(output), results(layers(images)), strict=True):
        assert (ours - plain).norm() < tolerance * plain.norm()


def test_images_expand_from_their_sparse_form(device):
    fields = {"pixel": np.array([0, 43, 1599], np.uint16), "pt": np.array([1, 2, 3], np.float32)}
    columns = {"image": Ragged.from_counts(np.array([2, 0, 1]), fields)}
    images = CNN(["image"]).encode(columns, torch.device(device))(torch.arange(3, device=device))
    assert images.nonzero().tolist() == [[0, 0, 0, 0], [0, 0, 1, 3], [2, 0, 39, 39]]
    assert images.sum((1, 2, 3)).tolist() == [3, 0, 3]


def test_particles_ignore_order_padding_position_and_mirroring():
    rng = np.random.default_rng(0)
    pt = rng.exponential(10, 45)
    eta, phi = rng.normal(0, 0.2, (2, 45))

    def score(length, pt, eta, phi):
        torch.manual_seed(0)
        network = Particles(["constituents", "mass"], False, length, 8, 1, [80], [20])
        fields = {"pt": pt, "eta": eta, "phi": (phi + np.pi) % (2 * np.pi) - np.pi}
        jets = {"constituents": Ragged.from_counts(np.full(5, 9), fields), "mass": np.full(5, 80)}
        return network.predict(jets).detach()

    plain = score(9, pt, eta, phi)
    assert plain.std() > 1e-4
    torch.testing.assert_close(score(20, pt, 1.5 - eta, phi + np.pi), plain, atol=1e-5, rtol=0)
    backwards = score(6, pt[::-1], eta[::-1], phi[::-1]).flip(0)
    torch.testing.assert_close(backwards, score(6, pt, eta, phi), atol=1e-5, rtol=0)


@pytest.mark.parametrize(("counts", "pt"), [([2, 0], [1, 2]), ([1, 1], [1, 0])])
def test_particles_refuse_a_jet_with_no_momentum(counts, pt):
    fields = dict.fromkeys(["pt", "eta", "phi"], np.array(pt))
    jets = {"constituents": Ragged.from_counts(np.array(counts), fields), "mass": np.ones(2)}
    with pytest.raises(InputError, match="positive pt"):
        Particles(["constituents", "mass"], False, 4, 8, 1, [80], [20]).predict(jets)
