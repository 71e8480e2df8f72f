"""The folder that a scan leaves: the chosen model, all the others, a table and two plots."""

import csv
import re
from pathlib import Path
from typing import Any

from disco_fever import __version__
from disco_fever.analysis.scan import Scan
from disco_fever.errors import InputError
from disco_fever.io.atomic import atomic
from disco_fever.plotting.spectrum import plot_spectrum
from disco_fever.plotting.tradeoff import plot_tradeoff
from disco_fever.training.bundle import load_model, save_model
from disco_fever.training.model import Model

_MODEL = r"(model\.json|weights\.npz)"
#: Every path that `write_scan` can make.
_WRITTEN = re.compile(
    rf"{_MODEL}|metrics\.csv|(tradeoff|spectrum)\.(pdf|png)|models(/[a-z]+(-[-+.e\d]+)?(/{_MODEL})?)?"
)


def check_folder(folder: Path, replace: bool, option: str) -> None:
    """Refuse to write over anything but an earlier result, and that only when asked to."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} exists and is not a folder")
    if folder.resolve() == Path.cwd():
        raise InputError("the output folder cannot be the current folder")
    present = [path.relative_to(folder) for path in sorted(folder.rglob("*"))]
    for path in present:
        if not _WRITTEN.fullmatch(path.as_posix()):
            raise InputError(f"{folder} holds {path}, which would be lost; choose another folder")
    if present and not any(path.name == "model.json" for path in present):
        raise InputError(f"{folder} is neither empty nor a model's folder; choose another")
    if present and not replace:
        raise InputError(f"{folder} already holds a model; use {option} to replace it")


def write_scan(scan: Scan, folder: Path) -> None:
    """Write the folder whole or not at all. With a chosen model, it is that model's folder."""
    cut = scan.cut
    judged = {"efficiency": cut.efficiency, "bins": cut.bins}
    about = {"version": __version__, **scan.settings, **judged}
    rows: list[dict[str, Any]] = [
        {**row, **judged, "chosen": candidate is scan.chosen}
        for candidate in scan.candidates
        for row in candidate.rows()
    ]
    shown = scan.chosen or max(scan.candidates, key=lambda candidate: candidate.flatness)
    compared = {c.name: c.spectra for c in (scan.candidates[0], shown)}
    with atomic(folder) as draft:
        if scan.chosen:
            chosen = {"model": scan.chosen.name, "chosen_because": scan.reason}
            save_model(scan.chosen.model, draft, about | chosen)
        for candidate in scan.candidates:
            named = about | {"model": candidate.name}
            save_model(candidate.model, draft / "models" / candidate.name, named)
        with (draft / "metrics.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        plot_tradeoff(rows, cut.efficiency, draft / "tradeoff.pdf", draft / "tradeoff.png")
        plot_spectrum(compared, cut.efficiency, draft / "spectrum.pdf", draft / "spectrum.png")


def load_chosen(folder: Path) -> Model:
    """The model of a folder; for a scan that chose none, an error that lists its models."""
    others = sorted(str(path.parent) for path in folder.glob("models/*/model.json"))
    if others and not (folder / "model.json").exists():
        raise InputError(f"no model in {folder} met the target; name one of {', '.join(others)}")
    return load_model(folder)
