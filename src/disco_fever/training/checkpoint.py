"""The state of a training on disk, so that a killed one resumes."""

import time
from pathlib import Path
from typing import Any

import torch

from disco_fever.io.atomic import atomic

SECONDS_BETWEEN_SAVES = 20.0


class Checkpoint:
    """One file, or nothing at all if there is no folder for it."""

    def __init__(self, folder: Path | None, name: str) -> None:
        self._path = folder and Path(folder) / f"{name}.pt"
        self._saved = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        if self._path and self._path.exists():
            state: dict[str, Any] = torch.load(self._path, "cpu", weights_only=True)
            return state
        return None

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved >= SECONDS_BETWEEN_SAVES

    def save(self, state: dict[str, Any]) -> None:
        if self._path:
            with atomic(self._path) as draft, draft.open("wb") as file:
                torch.save(state, file)
        self._saved = time.monotonic()
