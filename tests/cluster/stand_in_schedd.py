"""Snakemake, with a stand-in for HTCondor's schedd, whose daemons conda-forge does not ship.

The stand-in records each submit description in ``submitted.jsonl``, runs its command here, and
reports the outcome in the job event log, as a schedd does.
"""

import itertools
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

_NUMBERS = itertools.count(1)
_SLOTS = ThreadPoolExecutor(2)
_USAGE = "".join(
    f"\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  {kind} Usage\n"
    for kind in ("Run Remote", "Run Local", "Total Remote", "Total Local")
)


class Schedd:
    def submit(self, description):
        job, number = dict(description), next(_NUMBERS)
        _append("submitted.jsonl", json.dumps(job) + "\n")
        _event(job, number, 0, "Job submitted from host: <127.0.0.1:0>\n")
        _SLOTS.submit(_run, job, number)
        return SimpleNamespace(cluster=lambda: number)


def _run(job, number):
    # HTCondor splits arguments at spaces and gives them to no shell.
    code = subprocess.run([job["executable"], *job["arguments"].split()]).returncode
    outcome = f"Job terminated.\n\t(1) Normal termination (return value {code})\n{_USAGE}"
    _event(job, number, 5, outcome)


def _event(job, number, kind, text):
    now = time.strftime("%Y-%m-%d %H:%M:%S")
    _append(job["log"], f"{kind:03} ({number:03}.000.000) {now} {text}...\n")


def _append(path, text):
    with Path(path).open("a") as file:
        file.write(text)


if __name__ == "__main__":
    import htcondor2
    from snakemake.cli import main

    htcondor2.Schedd = Schedd
    htcondor2.Submit.issue_credentials = lambda self: None
    main()
