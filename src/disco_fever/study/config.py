"""Merging the workflow's config from its layers, and refusing one that cannot work."""

import ast
import difflib
import math
import re
from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, NoReturn

import jsonschema
import yaml  # type: ignore[import-untyped]

from disco_fever.errors import InputError
from disco_fever.study.fingerprint import definitions, module_path

Config = dict[str, Any]
ROLES = ("signal", "background")
SPLITS = ("train", "val", "test")
_WORDS = {"null": None, "None": None, "true": True, "True": True, "false": False, "False": False}


def load_config(root: Path, overrides: Mapping[str, Any]) -> Config:
    """``config/config.yaml`` under `root`, then the scale's file, then `overrides`."""
    base = _read(root / "config" / "config.yaml")
    scales = {path.stem: path for path in (root / "config" / "scales").glob("*.yaml")}
    scale = str(overrides.get("scale", base.get("scale")))
    _expect("scale", scale, scales)
    config: Config = _typed(merge(base, _read(scales[scale]), overrides))
    schema = _read(root / "workflow" / "schemas" / "config.yaml")
    for error in _Validator(schema).iter_errors(config):
        _refuse(".".join(map(str, error.absolute_path)), error.message)
    _check_fits(config)
    _check_physics(config)
    _find_files(config, root)
    return config


def merge(*layers: Mapping[str, Any]) -> Config:
    """Nested mappings as one; later layers win."""

    def join(old: Any, new: Any) -> Any:
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            return {**old, **{key: join(old.get(key), value) for key, value in new.items()}}
        return new

    return dict(reduce(join, layers))


def scan_entries(config: Config) -> Iterator[tuple[str, str, str, Config]]:
    """Each task, tagger, method and entry under ``scans``, less those set to null."""
    for task, taggers in config["scans"].items():
        for tagger, methods in (taggers or {}).items():
            for method, entry in (methods or {}).items():
                if entry is not None:
                    yield task, tagger, method, entry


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


def _refuse(key: str, problem: str) -> NoReturn:
    raise InputError(f"config key {key}: {problem}" if key else f"config: {problem}")


def _expect(key: str, name: Any, known: Collection[str]) -> None:
    if name not in known:
        _refuse(key, _unknown(name, known))


def _unknown(name: Any, known: Collection[str]) -> str:
    if close := difflib.get_close_matches(str(name), list(known), n=1):
        return f"{name!r} is unknown; did you mean {close[0]!r}?"
    return f"{name!r} is unknown; the choices are: {', '.join(sorted(known)) or 'none'}"


def _exact(validator: Any, _: bool, value: Any, schema: Config) -> Iterator[Exception]:
    if not isinstance(value, dict):
        if "type" not in schema:
            yield jsonschema.ValidationError(f"{value!r} is not a mapping")
        return
    for key in value.keys() - schema["properties"]:
        yield jsonschema.ValidationError(_unknown(key, schema["properties"]), path=[key])
    for key in schema["properties"].keys() - value:
        yield jsonschema.ValidationError("it is missing", path=[key])


def _increasing(validator: Any, _: bool, value: Any, schema: Config) -> Iterator[Exception]:
    if isinstance(value, list) and not value[0] < value[1]:
        yield jsonschema.ValidationError(f"{value} does not run from low to high")


_Validator = jsonschema.validators.extend(
    jsonschema.Draft202012Validator,
    {"exact": _exact, "increasing": _increasing},
    type_checker=jsonschema.Draft202012Validator.TYPE_CHECKER.redefine(
        "number", lambda _, value: type(value) in (int, float) and math.isfinite(value)
    ),
)


def _check_fits(config: Config) -> None:
    """Compare names with those in the source, which is parsed and not imported, to be quick."""
    phase = definitions("training.loop")["Phase"]
    schedule = {ast.unparse(f.target) for f in phase.body if isinstance(f, ast.AnnAssign)}
    variables = ast.literal_eval(definitions("jets.substructure")["VARIABLES"])
    columns = {"mass", "pt", "eta", "image", "constituents", *variables}

    def check(key: str, package: str, module: str, settings: Mapping[str, Any]) -> None:
        modules = [path.stem for path in module_path(package).with_suffix("").glob("*.py")]
        _expect(key, module, [m for m in modules if "fit" in definitions(f"{package}.{m}")])
        fit = definitions(f"{package}.{module}")["fit"]
        known = {a.arg for a in fit.args.kwonlyargs} | (schedule if fit.args.kwarg else set())
        for name, value in settings.items():
            _expect(f"{key}.{name}", name, known)
            for column in value or () if name in ("inputs", "condition") else ():
                _expect(f"{key}.{name}", column, columns)

    for name, settings in config["taggers"].items():
        others = {key: value for key, value in settings.items() if key != "kind"}
        check(f"taggers.{name}", "taggers", settings["kind"], others)
    for name, options in config["methods"].items():
        check(f"methods.{name}", "decorrelation", name, options)
    for task, tagger, method, entry in scan_entries(config):
        key = f"scans.{task}.{tagger}.{method}"
        _expect(key, tagger, config["taggers"])
        check(key, "decorrelation", method, {})
        kind = config["taggers"][tagger]["kind"]
        check(f"{key}.tagger", "taggers", kind, entry.get("tagger", {}))
        check(f"{key}.options", "decorrelation", method, entry.get("options", {}))


def _check_physics(config: Config) -> None:
    for task, settings in config["tasks"].items():
        pythia = settings["physics"]["pythia"]
        if pythia["pt_hat_min"] >= pythia["energy"] / 2:
            _refuse(f"tasks.{task}.physics.pythia.pt_hat_min", "it must be below half the energy")
    kinds = {config["taggers"][tagger]["kind"] for _, tagger, _, _ in scan_entries(config)}
    if "cnn" in kinds and config["image"]["pixels"] != 40:
        _refuse("image.pixels", "the paper's CNN takes images of 40 pixels a side")


def _find_files(config: Config, root: Path) -> None:
    """Make the paths absolute: those of cards from `root`, those of data from here."""

    def found(key: str, path: Path) -> str:
        if not path.is_file():
            _refuse(key, f"there is no file {path}")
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
