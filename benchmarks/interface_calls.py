"""One timed call for `benchmarks.interfaces`, which gives each a process of its own."""

import importlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.harness import seconds


def random_rows(rows: int) -> dict[str, NDArray[np.generic]]:
    """Twelve float64 columns and a label. Timing does not depend on the physics."""
    rng = np.random.default_rng(0)
    label = rng.random(rows) < 0.3
    mass = np.where(label, rng.normal(80, 8, rows), 50 + rng.exponential(45, rows))
    inputs = {f"x{i}": rng.normal(label / 2 - i % 3 * np.log(mass), 1) for i in range(9)}
    others = {"mass": mass, "pt": rng.uniform(300, 400, rows), "weight": rng.uniform(0.5, 2, rows)}
    return {**inputs, **others, "label": label.astype(np.int8)}


def write_files(rows: int) -> None:
    import pyarrow as pa

    from disco_fever.io.tables import Location, write_table

    table = pa.table(random_rows(rows))
    for ending in ("root", "h5", "parquet", "npz", "csv"):
        chunks = (table[start : start + 100_000] for start in range(0, rows, 100_000))
        write_table(Location(Path(f"jets.{ending}")), chunks)


def prepare(name: str, rows: int) -> Callable[[], object]:
    """The call to time. All but the first calls have been made once, on a few rows."""
    if name == "write_files":
        return lambda: write_files(rows)
    if name == "import":
        return lambda: importlib.import_module("disco_fever").DisCoLoss
    import disco_fever

    def on(size: int) -> Callable[[], object]:
        table = random_rows(size)
        label = table.pop("label")
        score, mass, weight = (torch.tensor(table[key]) for key in ("x0", "mass", "weight"))
        score.requires_grad_()
        if name.startswith("DisCoClassifier"):
            classifier = disco_fever.DisCoClassifier("mass", strength=30, epochs=2)
            if name.endswith("fit"):
                return lambda: classifier.fit(table, label)
            classifier.fit({key: column[:2000] for key, column in table.items()}, label[:2000])
            return lambda: classifier.predict_proba(table)
        if name == "evaluate":
            return lambda: disco_fever.evaluate(table["x0"], label, table["mass"], table["weight"])
        if name == "load_model":
            return lambda: disco_fever.load_model("model").score(table)
        function = getattr(disco_fever, name) if "corr" in name else disco_fever.DisCoLoss()
        return lambda: function(score, mass, weight).backward()

    if name == "first_loss":
        return on(2048)
    on(2000)()
    return on(rows)


def print_seconds(name: str, rows: int) -> None:
    print(seconds(prepare(name, rows)))
