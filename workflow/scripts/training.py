"""A network's scan, on the GPU that it was promised."""

import os
from pathlib import Path
from typing import Any

from workflow.scripts.gpus import claim_card


def train_network(cards: list[str], **settings: Any) -> None:
    """`cards` are a workstation's, to be shared out. On a cluster the scheduler does that."""
    if cards:
        os.environ["CUDA_VISIBLE_DEVICES"] = claim_card(cards, Path(".snakemake"))

    from disco_fever.study.scan import run_scan

    run_scan(**settings)
