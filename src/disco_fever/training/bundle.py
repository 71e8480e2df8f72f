"""Model folders: ``model.json`` and ``weights.npz``, with no pickled code."""

import importlib
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from disco_fever.errors import InputError
from disco_fever.io.atomic import atomic
from disco_fever.training.model import Model, Part

FORMAT_VERSION = 1
_PACKAGES = {"tagger": "disco_fever.taggers", "correction": "disco_fever.decorrelation"}


def save_model(model: Model, folder: str | Path, about: dict[str, Any] | None = None) -> None:
    """Write the folder whole or not at all. `about` is kept in it, for the reader."""
    description: dict[str, Any] = {"format_version": FORMAT_VERSION, "about": about or {}}
    for role, package in _PACKAGES.items():
        if part := getattr(model, role):
            module = type(part).__module__.removeprefix(f"{package}.")
            description[role] = {"type": f"{module}.{type(part).__name__}", **part.settings}
    arrays: dict[str, Any] = {k: v.cpu().numpy() for k, v in model.state_dict().items()}
    with atomic(folder) as draft:
        draft.mkdir()
        (draft / "model.json").write_text(json.dumps(description, indent=2), encoding="utf-8")
        np.savez_compressed(draft / "weights.npz", **arrays)


def load_model(folder: str | Path) -> Model:
    """Read a folder written by `save_model`."""
    folder = Path(folder)
    if not (folder / "model.json").is_file():
        raise InputError(f"{folder} is not a model folder: it has no model.json")
    try:
        description = json.loads((folder / "model.json").read_bytes())
        if (version := description["format_version"]) > FORMAT_VERSION:
            raise ValueError(f"its format, version {version}, needs a newer disco-fever")
        roles = [role for role in _PACKAGES if role in description]
        model = Model(**{role: _build(_PACKAGES[role], description[role]) for role in roles})
        with (folder / "weights.npz").open("rb") as file, np.load(file) as arrays:
            model.load_state_dict({name: torch.from_numpy(arrays[name]) for name in arrays})
    except (
        OSError,
        EOFError,
        ValueError,
        KeyError,
        TypeError,
        RuntimeError,
        ImportError,
        zipfile.BadZipFile,
    ) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"cannot read the model in {folder}: {cause}") from error
    return model


def _build(package: str, settings: dict[str, Any]) -> Any:
    module, _, name = settings.pop("type").rpartition(".")
    kind = getattr(importlib.import_module(f"{package}.{module}"), name, None)
    if not (isinstance(kind, type) and issubclass(kind, Part)):
        raise ValueError(f"{module}.{name} is no part of a model")
    return kind(**settings)
