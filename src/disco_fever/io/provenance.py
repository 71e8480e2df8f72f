"""The record of how a data file was made."""

from collections.abc import Iterable
from importlib import metadata
from typing import Any

import disco_fever

#: Settings as the config holds them, or a record made here: plain values that JSON can store.
Record = dict[str, Any]


def record(stage: str, packages: Iterable[str], **facts: Any) -> Record:
    """Describe a stage by the versions of the packages it used and any other facts."""
    versions = {name: metadata.version(name) for name in packages}
    return {
        "stage": stage,
        "versions": {"disco-fever": disco_fever.__version__, **versions},
        **facts,
    }
