"""What the workflow needs from the machine: environments, locks, links, caches and GPUs."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from disco_fever.errors import InputError
from disco_fever.io.atomic import atomic

CUDA = "12.9"


def pinned_versions(envs: Path) -> dict[str, str]:
    text = "".join(path.read_text(encoding="utf-8") for path in envs.glob("*.yaml"))
    return dict(re.findall(r"- ([\w-]+)==?([\w.]+)", text))


def without_spaces(prefix: str | Path | None) -> str | Path:
    """Where environments go. Conda and ROOT cannot live under a path with a space."""
    prefix = prefix or ".snakemake/conda"
    if not re.search(r"\s", str(Path(prefix).absolute())):
        return prefix
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "disco-fever", "rules")


def with_cuda(env: Path, copy: Path) -> Path:
    """Copy an environment file, with torch's CUDA build in place of the CPU one."""
    text = re.sub(r"(pytorch=[\w.]+)=cpu\*", r"\1=cuda12*", env.read_text(encoding="utf-8"))
    if not copy.exists() or copy.read_text(encoding="utf-8") != text:
        with atomic(copy) as draft:
            draft.write_text(text, encoding="utf-8")
    # The login node that builds the environment may have no GPU of its own.
    os.environ.setdefault("CONDA_OVERRIDE_CUDA", CUDA)
    return copy


def gpu_cards() -> list[str]:
    """The NVIDIA cards that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        cards = subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()
    except (OSError, subprocess.CalledProcessError):
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return cards
    return [card for card in visible.split(",") if re.match(r"\d|GPU-|MIG-", card)][: len(cards)]


def claim_card(cards: Sequence[str], folder: Path) -> str:
    """A card that no other job holds. It is this process's until it ends."""
    while True:
        for index, card in enumerate(cards):
            if _hold(folder / f"gpu{index}.lock"):
                return card
        time.sleep(1)


def lock(folder: Path) -> None:
    """Hold `folder` until this process ends, in whatever way."""
    if not _hold(folder / ".lock"):
        raise InputError(f"another run of the workflow is writing to {folder.absolute()}")


def _hold(path: Path) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    except OSError:
        print(f"The file system of {path} has no locks: start only one run at a time.")
    return True


def remove_drafts(folder: Path) -> None:
    """Delete the half-written files that a killed run left."""
    for draft in list(folder.rglob(".*.part")):
        shutil.rmtree(draft, ignore_errors=True)


def remove_spent_scratch(shards: Path) -> None:
    """Delete the scratch of finished shards, which a run killed just after a write leaves."""
    for scratch in shards.glob("*/*.*.root"):
        if scratch.with_suffix("").with_suffix(".h5").exists():
            scratch.unlink()


def link(name: Path, target: Path) -> None:
    name.symlink_to(os.path.relpath(target, name.parent))


def remove_stale_links(folder: Path, targets: Iterable[str]) -> None:
    """Delete the links that lead to another scale's files, or to ones that are superseded."""
    wanted = {Path(target).resolve() for target in targets}
    for pattern in ("*.pdf", "*.png", "*.csv", "datasets/*/*.h5", "validation/*/*.csv"):
        for path in folder.glob(pattern):
            if path.is_symlink() and path.resolve() not in wanted:
                path.unlink()


@contextmanager
def private_caches(archive: Path) -> Iterator[None]:
    """Give this process cache folders of its own, away from the home folder.

    Numba's cache is not safe with many writers, so jobs share it only as a whole, in `archive`.
    """
    with tempfile.TemporaryDirectory(prefix="disco-fever-", ignore_cleanup_errors=True) as folder:
        shared = Path(folder, "shared")
        shared.mkdir()
        with suppress(OSError, zipfile.BadZipFile):
            shutil.unpack_archive(archive, shared)
        for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR"):
            os.environ[name] = str(shared)
        for name in ("XDG_CACHE_HOME", "TRITON_HOME", "TORCHINDUCTOR_CACHE_DIR", "CUDA_CACHE_PATH"):
            os.environ[name] = folder
        before = _modified(shared)
        yield
        if _modified(shared) != before:
            with suppress(OSError), atomic(archive) as draft:
                shutil.make_archive(str(draft.with_suffix("")), "zip", shared)


def _modified(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}
