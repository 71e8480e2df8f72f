"""Everything that the tables and figures need from a model, so that it is scored only once."""

from typing import Any

import numpy as np

from disco_fever.stats.checks import flatness_checks
from disco_fever.stats.metrics import evaluate, spectra
from disco_fever.training.job import Sample
from disco_fever.training.model import Model


def score_model(model: Model, val: Sample, test: Sample, **binning: Any) -> dict[str, Any]:
    """Figures of merit from unweighted jets; none if a score is not finite."""
    on_val, on_test = model.score(val.columns), model.score(test.columns)
    if not (np.isfinite(on_val).all() and np.isfinite(on_test).all()):
        return {}
    tested = (on_test, test.signal, test.columns["mass"])
    return {
        "val": evaluate(on_val, val.signal, val.columns["mass"], **binning),
        "test": evaluate(*tested, **binning),
        "spectra": {name: array.tolist() for name, array in spectra(*tested, **binning).items()},
        "checks": flatness_checks(*tested, second=test.columns["pt"], **binning),
    }
