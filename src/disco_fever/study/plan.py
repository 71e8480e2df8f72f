"""What a config asks for, and the key of each costly result.

A key is a hash of everything that decides the result and of nothing else. Results are stored
under their keys, so a change makes new files and leaves the old ones alone.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from disco_fever.errors import InputError
from disco_fever.study.config import ROLES, SPLITS, merge, scan_entries
from disco_fever.study.config_checks import Config, is_network
from disco_fever.study.fingerprint import card_digest, digest, file_digest, source_digest

MAX_SHARDS = 25_000
_AUTHORS_W = {"train": 360_000, "val": 410_000, "test": 850_000}


@dataclass(frozen=True)
class Pair:
    """A tagger and a decorrelation method on one task, with the strengths and seeds to scan."""

    task: str
    tagger: str
    method: str
    settings: Config
    options: Config
    strengths: list[float]
    seeds: int
    #: Whether each seed starts from that seed's model of the same tagger with no decorrelation.
    pretrained: bool

    @property
    def is_network(self) -> bool:
        return is_network(self.settings)


class Plan:
    """`pins` holds the version of each package that the environments name."""

    def __init__(self, config: Config, pins: Mapping[str, str]) -> None:
        self.config, self.pins = config, pins
        self.public = {task: files for task, files in config["data"].items() if files}
        self.tasks = list(self.public or config["tasks"])
        self.shard_key, self.dataset_key = cache(self._shard_key), cache(self._dataset_key)

    @cached_property
    def requested(self) -> list[Pair]:
        """Every pair under ``scans``, whether or not there are data for it."""
        return [self._pair(*scan) for scan in scan_entries(self.config)]

    def _pair(self, task: str, tagger: str, method: str, entry: Config) -> Pair:
        return Pair(
            task,
            tagger,
            method,
            merge(self.config["taggers"][tagger], entry.get("tagger", {})),
            merge(self.config["methods"].get(method, {}), entry.get("options", {})),
            sorted(map(float, entry.get("strengths", [0]))),
            entry.get("seeds", 1),
            entry.get("pretrained", False),
        )

    @cached_property
    def pairs(self) -> dict[tuple[str, str, str], Pair]:
        return {(p.task, p.tagger, p.method): p for p in self.requested if not self.lacks(p)}

    def lacks(self, pair: Pair) -> str | None:
        """Why the authors' files cannot feed this pair, if so."""
        if pair.task not in self.tasks:
            return f"data.{pair.task} is not set"
        absent = {"w": {"image", "constituents", "eta", "angularity"}, "top": set()}[pair.task]
        missing = sorted(absent.intersection(pair.settings["inputs"])) if self.public else []
        return f"the file has no {' or '.join(missing)}" if missing else None

    def plain(self, task: str, tagger: str) -> Pair:
        """What pretrained pairs start from, whether or not ``scans`` lists it."""
        return self.pairs.get((task, tagger, "none")) or self._pair(task, tagger, "none", {})

    def task(self, task: str) -> Config:
        settings: Config = self.config["tasks"][task]
        return settings

    def jets(self, task: str, split: str) -> int:
        """The size of a split. The authors' W file is used whole, at every scale."""
        if task == "w" and self.public:
            return _AUTHORS_W[split]
        return int(sum(self.task(task)["sizes"][split].values()))

    def pool_key(self, task: str) -> str:
        physics = self.task(task)["physics"]
        return digest(
            self.config["seed"],
            physics["pythia"],
            card_digest(Path(physics["detector"]["pileup_card"])),
            self.task(task)["pileup_events"],
            physics["jets"]["max_eta"] + physics["jets"]["radius"],  # How far forward it is kept.
            source_digest("simulation.pythia", "simulation.seeds", within=("simulation",)),
            self._versions("pythia8", "delphes"),
        )

    def _shard_key(self, task: str, role: str) -> str:
        physics = self.task(task)["physics"]
        modules = ("simulation.pythia", "simulation.delphes", "simulation.seeds", "jets.selection")
        return digest(
            self.config["seed"],
            physics["pythia"],
            card_digest(Path(physics[role]["card"])),
            physics[role]["match"],
            card_digest(Path(physics["detector"]["card"])),
            physics["detector"]["pileup"] and (physics["detector"]["pileup"], self.pool_key(task)),
            physics["jets"],
            self.task(task)["events_per_shard"],
            source_digest(*modules, within=("simulation", "jets")),
            self._versions("pythia8", "delphes", "fastjet"),
        )

    def _dataset_key(self, task: str, split: str) -> str:
        sizes, bins = self.task(task)["sizes"][split], self.config["pt_bins"]
        if not self.public:
            shards = [self.shard_key(task, role) for role in ROLES]
            code = source_digest("jets.features", "jets.splits")
            return digest(split, shards, sizes, self.config["image"], bins, code)
        content = file_digest(Path(self.public[task][split]))
        if task == "w":
            return digest(split, content, bins, source_digest("io.public"))
        code = source_digest("jets.public_top")
        return digest(content, self.jets(task, split), self.config["image"], bins, code)

    def model_key(self, pair: Pair) -> str:
        """Shared by all the pair's strengths and seeds, and independent of the test set."""
        modules = (f"taggers.{pair.settings['kind']}", f"decorrelation.{pair.method}")
        data = [self.dataset_key(pair.task, split) for split in SPLITS[:2]]
        data += [self.model_key(self.plain(pair.task, pair.tagger))] if pair.pretrained else []
        return digest(pair.settings, pair.options, data, source_digest(*modules))

    def scoring(self, task: str) -> Config:
        return {"bounds": self.task(task)["jsd_range"], "bins": self.config["jsd_bins"]}

    def scoring_key(self, task: str) -> str:
        code = source_digest("study.scoring", within=("stats",))
        return digest(self.scoring(task), self.dataset_key(task, "test"), code)

    def scan_key(self, pair: Pair) -> str:
        return digest(self.model_key(pair), self.scoring_key(pair.task), pair.strengths)

    def shards_needed(
        self, task: str, split: str, count: Callable[[dict[str, int]], Mapping[str, int]]
    ) -> dict[str, int]:
        """How many shards of each role fill a split, given `count`, the jets in so many shards.

        The first guess rests on the config's yields, and each later one on the jets counted.
        """
        wanted = self.task(task)["sizes"][split]
        shards = self.shards_expected(task, split)
        while True:
            jets = count(shards)
            short = [role for role in ROLES if jets[role] < wanted[role]]
            if not short:
                return shards
            more = {r: self._shards(task, r, wanted[r], jets[r] / shards[r]) for r in short}
            shards = {**shards, **{role: max(n, shards[role] + 1) for role, n in more.items()}}

    def shards_expected(self, task: str, split: str) -> dict[str, int]:
        settings = self.task(task)
        return {
            role: self._shards(
                task,
                role,
                settings["sizes"][split][role],
                settings["jets_per_event"][role] * settings["events_per_shard"],
            )
            for role in ROLES
        }

    @staticmethod
    def _shards(task: str, role: str, wanted: int, per_shard: float) -> int:
        if wanted > MAX_SHARDS * per_shard:
            raise InputError(
                f"at {per_shard:.3g} selected jets a shard, {wanted:,} {role} jets take over "
                f"{MAX_SHARDS:,} shards: check the cuts in tasks.{task}.physics, or raise "
                f"tasks.{task}.events_per_shard"
            )
        return math.ceil(wanted / per_shard)

    def _versions(self, *packages: str) -> list[Any]:
        return [self.pins[name] for name in packages]
