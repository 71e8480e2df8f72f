"""Short hashes of what decides a result: settings, cards and parsed source.

They ignore comments, docstrings, type annotations, layout and the version of Python.
"""

import ast
import hashlib
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = "disco_fever"
_SOURCES = Path(__file__).parents[2]
#: Modules that move data and change no number.
_PLUMBING = ("columns", "errors", "io.atomic", "io.provenance")
_NOT_BEHAVIOUR = {"annotation", "returns", "type_comment", "type_ignores", "kind"}


def digest(*things: Any) -> str:
    """The hash of JSON-able values. The order of keys and 1 against 1.0 do not count."""
    plain = json.loads(json.dumps(things), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:12]


@cache
def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def card_digest(path: Path) -> str:
    """The hash of a Delphes (Tcl) or Pythia card."""
    comment = rb"(^|;)\s*#.*" if path.suffix == ".tcl" else rb"(^|\s)[!#].*"
    lines = (re.sub(comment, b"", line).split() for line in path.read_bytes().splitlines())
    return digest([b" ".join(words).hex() for words in lines if words])


@cache
def script_digest(path: Path) -> str:
    """The hash of one Python file."""
    return digest(_behaviour(_parse(path)))


def source_digest(*modules: str, within: tuple[str, ...] = ("",)) -> str:
    """The hash of modules of this package and of what they import from the parts `within`."""
    found, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in found and module not in _PLUMBING:
            found.add(module)
            waiting += [name for name in imports(module) if name.startswith(within)]
    return digest(sorted(script_digest(module_path(name)) for name in found))


def module_path(module: str) -> Path:
    """The file of a module named as in ``taggers.dnn``, whether or not it exists."""
    return _SOURCES.joinpath(PACKAGE, *module.split(".")).with_suffix(".py")


def definitions(module: str) -> dict[str, Any]:
    """The functions, classes and constants of a module, by name."""
    found: dict[str, Any] = {}
    for node in _parse(module_path(module)).body:
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                found[name] = node
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                found[name] = node.value
    return found


@cache
def _parse(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes(), path)


@cache
def imports(module: str) -> list[str]:
    """The modules of this package that a module imports."""

    def names() -> Iterator[str]:
        for node in ast.walk(_parse(module_path(module))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                parents = [PACKAGE, *module.split(".")][: -node.level] if node.level else []
                base = ".".join([*parents, *filter(None, [node.module])])
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))

    ours = (name.partition(".")[2] for name in names() if name.startswith(f"{PACKAGE}."))
    return [name for name in ours if module_path(name).is_file()]


def _behaviour(node: Any) -> Any:
    """A syntax tree as nested lists, less what has no effect on a result."""
    if isinstance(node, list):
        return [_behaviour(item) for item in node if not _is_inert(item)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = {k: _behaviour(v) for k, v in ast.iter_fields(node) if k not in _NOT_BEHAVIOUR}
    return [type(node).__name__, {k: v for k, v in fields.items() if v not in (None, [])}]


def _is_inert(node: Any) -> bool:
    match node:
        case ast.Expr(value=ast.Constant()):
            return True
        case ast.ImportFrom(module=module):
            return module in ("typing", "collections.abc", "numpy.typing", "__future__")
    return False
