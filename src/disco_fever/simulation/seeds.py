"""A different random stream for every shard and stage of every sample."""

from disco_fever.errors import InputError


def stream_seed(base: int, task: str, role: str, split: str, shard: int, stage: str) -> int:
    """Number the streams from 1 to 900,000,000, which is the range of Pythia's seeds.

    Each argument is one digit of a mixed-radix number, so no two streams can share a seed.
    Zero, which makes both Pythia and Delphes seed from the clock, is never returned.
    """
    digits = (
        ("seed", base, range(1000)),
        ("task", task, ("w", "top")),
        ("role", role, ("signal", "background", "pileup")),
        ("split", split, ("train", "val", "test")),
        ("stage", stage, ("pythia", "delphes")),
        ("shard", shard, range(25_000)),
    )
    number = 0
    for name, value, choices in digits:
        if value not in choices:
            raise InputError(f"{name} must be in {choices}, not {value!r}")
        number = number * len(choices) + choices.index(value)  # type: ignore[arg-type]
    return number + 1
