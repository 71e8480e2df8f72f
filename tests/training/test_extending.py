import re
from pathlib import Path

import numpy as np

import disco_fever.decorrelation

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"


def test_the_manuals_new_method_is_one_module(toy_job, device, tmp_path, monkeypatch):
    (source,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "pearson.py").write_text(source, encoding="utf-8")
    package = disco_fever.decorrelation
    monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
    tagger = {"kind": "dnn", "inputs": ["leak", "clean"], "epochs": 8, "batch_size": 500}
    job = toy_job({**tagger, "learning_rate": 3e-3}, strengths=[0, 10], device=device)
    background = job.val[~job.val.signal].columns
    plain, penalised = (
        abs(np.corrcoef(fit.model.score(background), background["mass"])[0, 1])
        for fit in job.fit("pearson")
    )
    assert penalised < 0.05 < plain
