"""Call the function that a rule names on standard input, as JSON, with its arguments."""

import importlib
import json
import os
import sys
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "src"), str(ROOT)]

from disco_fever.errors import InputError  # noqa: E402
from workflow.scripts.caches import private_caches  # noqa: E402


def main() -> None:
    request = json.load(sys.stdin)
    module, function = request["function"].split(":")
    # Snakemake sets OMP_NUM_THREADS to the rule's threads.
    os.environ["NUMBA_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Idle threads leave the cores to others.
    os.environ.setdefault("TQDM_MININTERVAL", "30")
    warnings.filterwarnings("ignore", "CPyCppyy API not found")  # PyROOT works without it.
    with private_caches(ROOT / ".envs" / "compiled" / f"{Path(sys.prefix).name}-{function}.zip"):
        try:
            getattr(importlib.import_module(module), function)(**request["arguments"])
        except InputError as error:
            sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
