"""Merging the workflow's config from its layers."""

import re
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]

from disco_fever.errors import InputError
from disco_fever.study.config_checks import (
    Config,
    Scans,
    check_names,
    check_physics,
    check_schema,
    expect,
    refuse,
)

ROLES = ("signal", "background")
SPLITS = ("train", "val", "test")
_WORDS = {"null": None, "None": None, "true": True, "True": True, "false": False, "False": False}


def load_config(root: Path, overrides: Mapping[str, Any]) -> Config:
    """``config/config.yaml`` under `root`, then the scale's file, then `overrides`."""
    base = _read(root / "config" / "config.yaml")
    scales = {path.stem: path for path in (root / "config" / "scales").glob("*.yaml")}
    scale = str(overrides.get("scale", base.get("scale")))
    expect("scale", scale, scales)
    config: Config = _typed(merge(base, _read(scales[scale]), overrides))
    check_schema(config, _read(root / "workflow" / "schemas" / "config.yaml"))
    check_names(config, scan_entries(config))
    check_physics(config, scan_entries(config))
    _find_files(config, root)
    return config


def merge(*layers: Mapping[str, Any]) -> Config:
    """Nested mappings as one; later layers win."""

    def join(old: Any, new: Any) -> Any:
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            return {**old, **{key: join(old.get(key), value) for key, value in new.items()}}
        return new

    return dict(reduce(join, layers))


def scan_entries(config: Config) -> Scans:
    """The entries under ``scans``, less those set to null."""
    return [
        (task, tagger, method, entry)
        for task, taggers in config["scans"].items()
        for tagger, methods in (taggers or {}).items()
        for method, entry in (methods or {}).items()
        if entry is not None
    ]


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    """Refuses a repeated key, of which PyYAML would keep the last in silence."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node: yaml.MappingNode = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"{key.value!r} is given twice {key.start_mark}")
            seen.add(str(key.value))
        return node


def _read(path: Path) -> Config:
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise InputError(" ".join(str(error).split())) from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a mapping of keys to values")
    return content


def _typed(value: Any) -> Any:
    """YAML 1.1 reads 1e-4 as text, and ``--config`` does so with every nested value."""
    if isinstance(value, Mapping):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if isinstance(value, str) and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
        value = float(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return _WORDS.get(value, value) if isinstance(value, str) else value


def _find_files(config: Config, root: Path) -> None:
    """Make the paths absolute: those of cards from `root`, those of data from here."""

    def found(key: str, path: Path) -> str:
        if not path.is_file():
            refuse(key, f"there is no file {path}")
        return str(path.absolute())

    for task, settings in config["tasks"].items():
        for part, name in [
            ("detector", "pileup_card"),
            *((p, "card") for p in ("detector", *ROLES)),
        ]:
            section = settings["physics"][part]
            key = f"tasks.{task}.physics.{part}.{name}"
            section[name] = found(key, root / Path(section[name]).expanduser())
    for task, source in config["data"].items():
        if source is not None:
            path = Path(source).expanduser()
            config["data"][task] = {
                split: found(f"data.{task}", path if task == "w" else path / f"{split}.h5")
                for split in SPLITS
            }
