"""Memory, time and GPUs. The rates were measured on one core; see docs/clusters.md."""

import math

#: Seconds an event or a jet.
SECONDS = {"pool": 1.5e-3, "generate": 5e-3, "detect": 3e-3, "cluster": 1e-3, "jet": 4e-4}
#: Seconds a training row, epoch and model, on one core and on a GPU. For trees, a tree is an epoch.
TRAINING = {
    "variable": (0, 0),
    "bdt": (1e-7, 1e-7),
    "dnn": (5e-7, 2e-8),
    "cnn": (4.5e-4, 3e-6),
    "particles": (1.5e-4, 3e-6),
}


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


def events(wildcards):
    return plan.task(wildcards.task)["events_per_shard"]


def jets(task, *splits):
    return sum(plan.jets(task, split) for split in splits or SPLITS)


def describing_seconds(wildcards):
    return SECONDS["jet"] * jets(wildcards.task, wildcards.split)


def training_seconds(wildcards):
    pair = pair_of(wildcards)
    rate = TRAINING.get(pair.settings["kind"], TRAINING["cnn"])[bool(GPUS) and pair.is_network]
    phases = [pair.options[p].get("epochs", 200) for p in ("classifier", "joint") if p in pair.options]
    epochs = sum(phases) or pair.settings.get("epochs") or pair.settings.get("trees", 200)
    # Scoring costs a third of training, and networks score the validation set every epoch.
    rows = epochs * (jets(pair.task, "train") + jets(pair.task, "val") / 3) + jets(pair.task) / 3
    return len(pair.strengths) * (rate * rows + 5e-6 * jets(pair.task))


def training_megabytes(wildcards):
    ragged = {"image", "constituents"}.intersection(pair_of(wildcards).settings["inputs"])
    return jets(wildcards.task) * (3e-3 if ragged else 1e-3)


# A cluster job has one core for its group of shards, and so takes one stage at a time.
if workflow.remote_exec:
    workflow.register_resource("shards", 1)

# A cluster profile asks for a GPU through set-resources. Without that, this machine's are used.
requested = workflow.resource_settings.overwrite_resources.get("train_network", {})
if "gpu" in requested:
    CARDS, GPUS = [], int(requested["gpu"].value)
else:
    CARDS = machine.gpu_cards()
    GPUS = min(1, len(CARDS))
    if CARDS and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", len(CARDS))

NETWORK_ENV = ROOT / "envs" / "analysis.yaml"
if GPUS:
    NETWORK_ENV = machine.with_cuda(NETWORK_ENV, Path(".snakemake", "analysis-cuda.yaml").absolute())
