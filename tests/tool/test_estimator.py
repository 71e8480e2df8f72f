import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from disco_fever import InputError, load_model
from disco_fever.estimator import DisCoClassifier

QUICK = {"strength": 3, "epochs": 8, "hidden": [16], "learning_rate": 0.02}


def test_it_trains_as_the_command_does(jets, trained, tmp_path):
    frame = pd.DataFrame(jets)[["leak", "mass", "clean"]]
    fitted = DisCoClassifier("mass", strength=[0, 300], bins=10).fit(frame, jets["label"])
    score = fitted.predict_proba(frame[["clean", "leak"]])[:, 1]
    assert np.allclose(score, load_model(trained).score(jets), atol=1e-6)
    assert [row["model"] for row in fitted.results_] == ["disco-0", "disco-300"]
    fitted.save(tmp_path)
    assert np.array_equal(load_model(tmp_path).score(jets), score)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(frame), score > 0.5)
    with pytest.raises(InputError, match="overwrite=True"):
        fitted.save(tmp_path)


def test_it_works_with_matrices_and_scikit_learns_tools(jets):
    x = np.column_stack([jets["clean"], jets["mass"], jets["pt"]])
    classifier = DisCoClassifier([1, 2], **QUICK)
    assert cross_val_score(classifier, x, jets["label"], cv=2, scoring="roc_auc").min() > 0.75
    with pytest.raises(NotFittedError):
        clone(classifier).predict(x)
    with pytest.raises(InputError, match="2 columns, but had 3"):
        classifier.fit(x, jets["label"]).predict(x[:, 1:])


def test_the_signal_label_decides_which_class_is_flattened(jets):
    y = pd.Series(np.where(jets["label"], "H", "QCD"))
    with pytest.raises(InputError, match=r"values H, QCD.*signal_label"):
        DisCoClassifier("mass", ["clean"], **QUICK).fit(jets, y)
    fitted = DisCoClassifier("mass", ["clean"], signal_label="H", **QUICK).fit(jets, y)
    assert fitted.classes_.tolist() == ["H", "QCD"]
    assert np.array_equal(fitted.predict_proba(jets)[:, 0], fitted.model_.score(jets))
    assert fitted.score(jets, y) > 0.7
