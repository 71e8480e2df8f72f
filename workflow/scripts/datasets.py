"""From shards, or from the authors' files, to data sets."""

import json
from pathlib import Path
from typing import Any

from disco_fever.io.atomic import atomic
from disco_fever.io.datasets import count_jets


def count(output: str, **shards: list[str]) -> None:
    counts = {role: sum(map(count_jets, paths)) for role, paths in shards.items()}
    with atomic(output) as draft:
        draft.write_text(json.dumps(counts))


def describe(output: str, image: dict[str, Any], **shards: list[str]) -> None:
    from disco_fever.jets.features import describe_jets

    with atomic(output) as draft:
        for role, paths in shards.items():
            for index, path in enumerate(paths):
                describe_jets(path, draft / role / f"{index:05}.h5", **image)


def assemble(source: str, output: str, **settings: Any) -> None:
    from disco_fever.jets.splits import assemble_split

    signal, background = (sorted(Path(source, role).iterdir()) for role in ("signal", "background"))
    assemble_split(signal, background, output, **settings)


def convert(
    source: str, output: str, task: str, split: str, limit: int, image: dict[str, Any], pt_bins: int
) -> None:
    if task == "w":
        from disco_fever.io.public import convert_w

        convert_w(source, split, output, pt_bins=pt_bins)
    else:
        from disco_fever.jets.public_top import convert_top

        convert_top(source, output, pt_bins=pt_bins, limit=limit, **image)
