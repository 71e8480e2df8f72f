"""Memory, time and GPUs."""

import math

from workflow.scripts import costs


def needs(seconds, megabytes, more_megabytes=lambda wildcards: 0, **others):
    """A rule's resources, with room for a node that is three times slower.

    Each retry asks for twice the time and half as much memory again.
    """

    def runtime(wildcards, attempt):
        return math.ceil((5 + 3 * seconds(wildcards) / 60) * 2 ** (attempt - 1))

    def memory(wildcards, attempt):
        return math.ceil((megabytes + more_megabytes(wildcards)) * 1.5 ** (attempt - 1))

    # The HTCondor plugin does not read mem_mb.
    return {"runtime": runtime, "mem_mb": memory, "htcondor_request_mem_mb": memory, **others}


def stage_seconds(stage, events="events_per_shard"):
    return lambda wildcards: costs.EVENT[wildcards.task][stage] * plan.task(wildcards.task)[events]


def jets(task, *splits):
    return sum(plan.jets(task, split) for split in splits or SPLITS)


def describing_seconds(wildcards):
    return costs.DESCRIBE * jets(wildcards.task, wildcards.split)


def training_seconds(wildcards):
    return costs.training_seconds(plan, pair_of(wildcards), bool(GPUS))


def training_megabytes(wildcards):
    ragged = {"image", "constituents"}.intersection(pair_of(wildcards).settings["inputs"])
    return jets(wildcards.task) * (3e-3 if ragged else 1e-3)


# A cluster profile asks for a GPU through set-resources. Without that, this machine's are used.
requested = workflow.resource_settings.overwrite_resources.get("train_network", {})
if "gpu" in requested:
    CARDS, GPUS = [], int(requested["gpu"].value)
else:
    CARDS = gpus.gpu_cards()
    GPUS = min(1, len(CARDS))
    if CARDS and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", len(CARDS))

NETWORK_ENV = ROOT / "envs" / "analysis.yaml"
if GPUS:
    NETWORK_ENV = environments.with_cuda(NETWORK_ENV, Path.cwd() / ".snakemake/analysis-cuda.yaml")
