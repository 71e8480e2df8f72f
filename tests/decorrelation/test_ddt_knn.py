from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from disco_fever.errors import InputError
from disco_fever.training.job import Sample

DRIFT = {"kind": "variable", "inputs": ["drift"], "sign": -1}


@pytest.mark.parametrize(("method", "flatness"), [("ddt", 500), ("knn", 150)])
def test_removes_a_drift_with_mass(method, flatness, toy_job, judge, assert_survives_saving):
    job = toy_job(DRIFT, n=100_000)
    (plain,), (fit,) = job.fit("none"), job.fit(method)
    assert judge(plain.model)["inv_jsd50"] < 10
    result = judge(fit.model)
    assert result["inv_jsd50"] > flatness
    assert result["r50"] == pytest.approx(1 / norm.sf(1.5), rel=0.1)
    assert_survives_saving(fit.model)
    assert np.isfinite(
        fit.model.score({"drift": np.ones(2), "mass": np.array([0, -1]), "pt": np.ones(2)})
    ).all()


def test_ddt_finds_the_slope_of_the_weighted_background(toy_job):
    job = toy_job(DRIFT)
    train = job.train
    spoilt = np.arange(len(train)) % 2 == 0
    drift = np.where(spoilt | train.signal, train.columns["mass"], train.columns["drift"])
    train = Sample({**train.columns, "drift": drift}, train.signal, 1.0 - spoilt)
    (fit,) = replace(job, train=train).fit("ddt")
    assert fit.model.correction.slope == pytest.approx(0.12, abs=0.006)


def test_knn_puts_the_plain_cuts_background_efficiency_at_zero(toy_job, judge, unseen):
    job = toy_job(DRIFT, n=100_000)
    (plain,), (fit,) = job.fit("none"), job.fit("knn")
    kept = np.mean(fit.model.score(unseen[~unseen.signal].columns) > 0)
    assert kept == pytest.approx(1 / judge(plain.model)["r50"], abs=0.015)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("ddt", {"pt": "jet_pt"}, "needs a column 'jet_pt'"),
        ("ddt", {"bounds": (8, 9)}, "in GeV"),
        ("knn", {}, "fewer cells"),
        ("knn", {"efficiency": 50}, "between 0 and 1"),
    ],
)
def test_bad_input_names_its_cause(method, options, message, toy_job):
    with pytest.raises(InputError, match=message):
        list(toy_job(DRIFT, n=500).fit(method, **options))
