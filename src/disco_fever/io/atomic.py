"""Writes that leave either the whole result or what was there before."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(target: str | Path) -> Iterator[Path]:
    """Yield a path at which to create a file or folder; it becomes `target` on success."""
    target = Path(target).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", suffix=".part", dir=target.parent))
    draft = scratch / target.name
    try:
        yield draft
        for path in [draft] if draft.is_file() else filter(Path.is_file, draft.rglob("*")):
            with path.open("rb") as written:
                os.fsync(written.fileno())
        if draft.is_dir() and target.is_dir():
            target.rename(scratch / f"{target.name}.replaced")
        draft.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
