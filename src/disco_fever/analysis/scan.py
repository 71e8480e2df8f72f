"""Hold out rows, fit a model for each strength, and choose one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from disco_fever.analysis.candidates import Candidate, choose, too_small
from disco_fever.analysis.cut import USUAL_BINS, Cut
from disco_fever.analysis.methods import STRENGTHS
from disco_fever.analysis.schedule import method_options, network_settings
from disco_fever.columns import Array
from disco_fever.errors import InputError
from disco_fever.stats.binning import classes
from disco_fever.training.job import Job, Sample
from disco_fever.training.model import Model

_HELD_OUT_SHARE = 0.3
_MOST_HELD_OUT = 1_000_000
_FEWEST_OF_A_CLASS = 20
#: A search for a target adds this many strengths a round, for at most this many rounds.
_SEARCH_STEP, _SEARCH_ROUNDS = 3, 2
_STRONGEST = 30_000


@dataclass(frozen=True)
class Scan:
    """The models tried, the one chosen and why, or why none was."""

    cut: Cut
    candidates: Sequence[Candidate]
    chosen: Candidate | None
    reason: str
    #: What was fitted, and on how many rows.
    settings: Mapping[str, Any]
    #: The strengths whose training gave no model.
    diverged: Sequence[float]


def scan(
    columns: dict[str, Array],
    signal: Array,
    weight: Array,
    tagger: Mapping[str, Any],
    cut: Cut,
    method: str = "disco",
    *,
    strengths: Sequence[float] | None = None,
    target: float | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: Callable[[str, int, int], None] = lambda what, done, total: None,
) -> Scan:
    """Fit `tagger`, as in `Job`, and judge it on rows that it was not fitted to.

    With a `target` for 1/JSD, the strengths are searched for. `columns` is emptied as its rows
    are shuffled, so that a large table is never held twice.
    """
    _check_request(tagger, method, strengths, target)
    rest, held_out = _hold_out(columns, signal, weight, seed)
    if cut.bins is None:
        # In many bins, a small sample's noise would hide sculpting. A target fixes the scale.
        fewer = min(max(8, int((~held_out.signal).sum()) // 200), USUAL_BINS)
        cut = replace(cut, bins=USUAL_BINS if target else fewer)
    _check_reach(held_out, cut, target)
    # The quantile map is fitted on the job's validation rows, so it cannot be judged on them.
    edge = len(rest) * 3 // 5
    train, val = (rest[:edge], rest[edge:]) if method == "quantile" else (rest, held_out)
    if tagger["kind"] == "dnn":
        tagger = network_settings(train, tagger)
    options = method_options(method, tagger)
    job = Job(tagger, train, val, cut.protect, seed=seed, device=device, progress=progress)

    candidates: list[Candidate] = []
    diverged = []
    scanned = STRENGTHS[method] is not None
    todo = sorted(set(strengths or STRENGTHS[method] or [0]))
    for _ in range(1 + _SEARCH_ROUNDS if target and scanned else 1):
        for fit in replace(job, strengths=todo).fit(method, **options) if todo else ():
            if fit.model is None:
                diverged.append(fit.strength)
            else:
                strength = fit.strength if scanned else None
                candidates.append(_judge(method, strength, fit.model, held_out, cut))
        if not candidates:
            raise InputError("every training diverged; lower the learning rate or the strength")
        candidates.sort(key=lambda candidate: candidate.strength or 0)
        todo = [s for s in _next_strengths(candidates, target or 0) if s not in diverged]

    chosen, reason = choose(candidates, target)
    if (model := candidates[0].model).correction:
        candidates.insert(0, _judge("none", None, Model(model.tagger), held_out, cut))
    settings = {"tagger": tagger, "method": method, "options": options, "seed": seed}
    rows = {"training_rows": len(rest), "held_out_rows": len(held_out)}
    return Scan(cut, candidates, chosen, reason, settings | rows, diverged)


def _check_request(
    tagger: Mapping[str, Any], method: str, strengths: Sequence[float] | None, target: float | None
) -> None:
    if method not in STRENGTHS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(STRENGTHS)}")
    if strengths is not None and STRENGTHS[method] is None:
        raise InputError(f"the method {method} has no strength")
    if strengths is not None and target is not None:
        raise InputError("give either strengths or a target flatness")
    if not all(0 <= strength < math.inf for strength in strengths or ()):
        raise InputError(f"a strength must be zero or more, not {strengths}")
    if not tagger["inputs"]:
        raise InputError("there are no features to train on")
    positive = {name: tagger.get(name) for name in ("epochs", "batch_size", "learning_rate")}
    positive |= {"target flatness": target, "layer width": min(tagger.get("hidden") or [1])}
    for name, value in positive.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"the {name.replace('_', ' ')} must be positive, not {value:g}")


def _hold_out(
    columns: dict[str, Array], signal: Array, weight: Array, seed: int
) -> tuple[Sample, Sample]:
    """Split the rows at random, with each class spread evenly over any stretch of them."""
    signal, weight = classes(signal, weight)
    rng = np.random.default_rng(seed)
    place = np.empty(len(signal))
    for kind, members in ("signal", signal), ("background", ~signal):
        if (count := np.count_nonzero(members)) < _FEWEST_OF_A_CLASS:
            raise InputError(f"there are {count} {kind} rows; {_FEWEST_OF_A_CLASS} is the least")
        place[members] = (rng.permutation(count) + 0.5) / count
    order = np.argsort(place)
    shuffled = {name: columns.pop(name)[order] for name in list(columns)}
    sample = Sample(shuffled, signal[order], weight[order])
    edge = min(round(_HELD_OUT_SHARE * len(sample)), _MOST_HELD_OUT)
    return sample[edge:], sample[:edge]


def _check_reach(sample: Sample, cut: Cut, target: float | None) -> None:
    """Fail before training if no model could be judged, or shown to meet the target."""
    noise = np.random.default_rng(0).random(len(sample))
    cut.figures(noise, sample.columns, sample.signal, sample.weight)
    if target:
        # No cut has a higher ceiling than one that keeps half of the background.
        half = replace(cut, efficiency=0.5)
        figures = half.figures(noise, sample.columns, sample.signal, sample.weight)
        if (ceiling := min(f["inv_jsd50_ceiling"] for f in figures.values())) < target:
            raise InputError(too_small(target, ceiling))


def _judge(
    method: str, strength: float | None, model: Model, sample: Sample, cut: Cut
) -> Candidate:
    rows = model.score(sample.columns), sample.columns, sample.signal, sample.weight
    return Candidate(method, strength, model, cut.figures(*rows), cut.spectra(*rows))


def _next_strengths(candidates: Sequence[Candidate], target: float) -> list[float]:
    """Strengths between the weakest that meets the target and the one below, or above them all."""
    tried = [candidate.strength or 0 for candidate in candidates]
    met = [candidate.strength or 0 for candidate in candidates if candidate.flatness >= target]
    if met:
        high = met[0]
        low = max((strength for strength in tried if strength < high), default=0) or high / 30
    elif any(c.ceiling < min(target, 2 * c.flatness) for c in candidates):
        return []
    else:
        low, high = tried[-1], min(30 * tried[-1], _STRONGEST)
    if not 0 < low < high:
        return []
    steps = np.geomspace(low, high, _SEARCH_STEP + 2)[1:-1]
    return sorted({float(f"{step:.2g}") for step in steps} - set(tried))
