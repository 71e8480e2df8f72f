"""Tables that describe the samples."""

from typing import Any

import numpy as np
import pandas as pd

from disco_fever.columns import concatenate
from disco_fever.io.atomic import atomic
from disco_fever.io.datasets import column_names, read_jets
from disco_fever.jets import validation


def distributions(
    datasets: list[str], histograms: str, mass: str, images: str, bounds: tuple[float, float]
) -> None:
    jets = concatenate([read_jets(path, ["label", "mass"]) for path in datasets])
    masses = {
        "signal": jets["mass"][jets["label"] == 1],
        "background": jets["mass"][jets["label"] == 0],
    }
    sizes = {f"n_{role}": len(values) for role, values in masses.items()}
    _write({**validation.histograms(datasets), **sizes}, histograms)

    edges = np.linspace(*bounds, 101)
    counts = {role: np.histogram(values, edges)[0] for role, values in masses.items()}
    _write({"variable": "mass", "low": edges[:-1], "high": edges[1:], **counts, **sizes}, mass)

    has_images = "image" in column_names(datasets[0])
    with atomic(images) as draft:
        np.savez(draft, **(validation.average_images(datasets) if has_images else {}))


def mass_quantiles(datasets: list[str], published: str, output: str) -> None:
    _write(validation.mass_quantiles(datasets, published), output)


def cut_flow(output: str, **shards: list[str]) -> None:
    flows = {role: pd.DataFrame(validation.cut_flow(paths)) for role, paths in shards.items()}
    _write(pd.concat(flows, names=["sample"]).reset_index("sample"), output)


def _write(table: Any, path: str) -> None:
    with atomic(path) as draft:
        pd.DataFrame(table).to_csv(draft, index=False, float_format="%.6g")
