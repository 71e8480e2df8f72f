"""Training settings that suit the size of a sample."""

import math
from collections.abc import Mapping
from typing import Any

#: The methods that `train` offers, with the strengths that it tries; None where there are none.
STRENGTHS: dict[str, tuple[float, ...] | None] = {
    "disco": (0, 3, 10, 30, 100),
    "adversary": (0, 3, 10, 30, 100),
    "planing": None,
    "quantile": None,
    "none": None,
}


def network_settings(rows: int, background: int, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings `given`, and defaults for the rest of those of the tagger ``dnn``.

    The number of steps grows as the square root of the rows, from about a thousand.
    """
    settings = {name: value for name, value in given.items() if value is not None}
    # A penalty cannot see a dependence that is smaller than the noise of one batch's background.
    batch_background = min(2048, max(128, background / 6))
    settings.setdefault("batch_size", min(2**16, rows, round(batch_background * rows / background)))
    steps = max(800, 4 * math.sqrt(rows))
    settings.setdefault("epochs", min(200, max(4, round(steps * settings["batch_size"] / rows))))
    settings.setdefault("learning_rate", 3e-3)
    return {"decay": 0.05 ** (1 / settings["epochs"]), **settings}


def method_options(method: str, network: Mapping[str, Any]) -> dict[str, Any]:
    """The options that put a method on the network's schedule."""
    if method != "adversary":
        return {}
    rate, epochs = network["learning_rate"], network["epochs"]
    warm_up = {"epochs": max(1, epochs // 4), "learning_rate": rate, "decay": 1.0}
    return {
        "condition": [],
        "batch_size": network["batch_size"],
        "classifier": warm_up,
        "adversary": warm_up,
        "joint": {
            "epochs": epochs,
            "learning_rate": rate / 10,
            "decay": network["decay"],
            "adversary_learning_rate": 3 * rate,
            "adversary_decay": network["decay"],
        },
    }
