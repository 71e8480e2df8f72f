"""ONNX files that hold a whole model: its preprocessing, its tagger and any correction."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from disco_fever import __version__
from disco_fever.columns import Array, Columns, Ragged
from disco_fever.errors import InputError
from disco_fever.io.atomic import atomic
from disco_fever.training.model import Model

_OPSET = 18
_PROBE_ROWS, _PROBE_ENTRIES = 4096, 20


class _AtPrecision(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Tensor, padded: Tensor | None = None) -> Tensor:
        score: Tensor = self.model(inputs.double(), *([] if padded is None else [padded]))
        return score.to(inputs.dtype)


def export_onnx(model: Model, path: str | Path, *, double: bool = False) -> float:
    """Write a graph from ``inputs``, of shape (rows, len(model.flat)), to ``score``.

    Both are float32, or float64 if `double`. A ragged column is a second input, under its own name.
    The file is kept only if onnxruntime reproduces the model's scores with it; the largest
    difference is returned.
    """
    try:
        import onnxruntime
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"ONNX export needs {error.name}, of the extra 'onnx': "
            "pip install onnx onnxruntime onnxscript"
        ) from error
    if type(model.tagger).forward is nn.Module.forward:
        raise InputError(f"a {type(model.tagger).__name__} has no ONNX form")

    columns, probe = _probe(model, np.float64 if double else np.float32)
    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _AtPrecision(model).eval(),
            tuple(torch.from_numpy(array[:7]) for array in probe.values()),
            input_names=list(probe),
            output_names=["score"],
            dynamic_shapes=[{0: "rows"}, *[{0: "rows", 1: "entries"} for _ in model.ragged]],
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    graph.metadata_props.add(key="inputs", value=json.dumps(model.flat))
    for name in model.ragged:
        graph.metadata_props.add(key=name, value=json.dumps(model.tagger.fields))
    graph.metadata_props.add(key="disco_fever_version", value=__version__)
    for node in graph.graph.node:
        # These hold stack traces, with the paths of the machine that made the file.
        del node.metadata_props[:]
    content = graph.SerializeToString()

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (scores,) = session.run(None, probe)
    expected = model.score(columns)
    difference = float(np.abs(scores - expected).max())
    if not np.allclose(scores, expected, rtol=1e-5, atol=1e-3):
        raise InputError(f"onnxruntime's scores differ from the model's by up to {difference:.2g}")
    with atomic(path) as draft:
        draft.write_bytes(content)
    return difference


def _probe(model: Model, dtype: type) -> tuple[Columns, dict[str, Array]]:
    """Random rows, as columns and as the graph's inputs. They span many scales."""
    rng = np.random.default_rng(0)
    flat: Array = (10 ** rng.uniform(-2, 2.7, (_PROBE_ROWS, len(model.flat)))).astype(dtype)
    columns: dict[str, Any] = dict(zip(model.flat, flat.T, strict=True))
    inputs = {"inputs": flat}
    for name in model.ragged:
        fields = model.tagger.fields
        inputs[name] = rng.uniform(0.01, 1, (_PROBE_ROWS, _PROBE_ENTRIES, len(fields))).astype("f4")
        entries = dict(zip(fields, inputs[name].reshape(-1, len(fields)).T, strict=True))
        columns[name] = Ragged.from_counts(np.full(_PROBE_ROWS, _PROBE_ENTRIES), entries)
    return columns, inputs
