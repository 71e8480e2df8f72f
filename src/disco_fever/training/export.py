"""ONNX files that hold a whole model: its preprocessing, its tagger and any correction."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from disco_fever import __version__
from disco_fever.errors import InputError
from disco_fever.io.atomic import atomic
from disco_fever.training.model import Model, Tagger

_OPSET = 18
_PROBE_ROWS = 4096


def ragged_inputs(model: Model) -> list[str]:
    """The columns of which a model reads several values a row."""
    return [] if type(model.tagger).predict is Tagger.predict else model.inputs[:1]


class _AtPrecision(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Tensor) -> Tensor:
        score: Tensor = self.model(inputs.double())
        return score.to(inputs.dtype)


def export_onnx(model: Model, path: str | Path, *, double: bool = False) -> float:
    """Write a graph from ``inputs``, of shape (rows, len(model.inputs)), to ``score``.

    Both are float32, or float64 if `double`. The file is kept only if onnxruntime reproduces the
    model's scores with it; the largest difference is returned.
    """
    try:
        import onnxruntime
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"ONNX export needs {error.name}, of the extra 'onnx': "
            "pip install onnx onnxruntime onnxscript"
        ) from error
    if ragged := ragged_inputs(model):
        raise InputError(f"the model reads the jagged column {ragged[0]!r}, so it has no ONNX form")

    # The model's own scales are unknown here, so the rows span many.
    rng = np.random.default_rng(0)
    probe = 10 ** rng.uniform(-2, 2.7, (_PROBE_ROWS, len(model.inputs)))
    probe = probe.astype(np.float64 if double else np.float32)
    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _AtPrecision(model).eval(),
            (torch.from_numpy(probe[:7]),),
            input_names=["inputs"],
            output_names=["score"],
            dynamic_shapes=[{0: "rows"}],
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    graph.metadata_props.add(key="inputs", value=json.dumps(model.inputs))
    graph.metadata_props.add(key="disco_fever_version", value=__version__)
    for node in graph.graph.node:
        # These hold stack traces, with the paths of the machine that made the file.
        del node.metadata_props[:]
    content = graph.SerializeToString()

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (scores,) = session.run(None, {"inputs": probe})
    expected = model.score(dict(zip(model.inputs, probe.T, strict=True)))
    difference = float(np.abs(scores - expected).max())
    if not np.allclose(scores, expected, rtol=1e-5, atol=1e-3):
        raise InputError(f"onnxruntime's scores differ from the model's by up to {difference:.2g}")
    with atomic(path) as draft:
        draft.write_bytes(content)
    return difference
