# snakemake --profile profiles/slurm --config scale=paper
executor: slurm
jobs: 200

# Edit these for your site. Without GPUs, set gpu to 0 and delete the two lines below it.
default-resources:
  slurm_account: physics
  slurm_partition: cpu
set-resources:
  train_network:
    gpu: 1
    gpu_model: a100
    slurm_partition: gpu

# One job takes five shards, one after another, from Pythia to selected jets.
group-components:
  shard: 5
resources:
  shards: 1
set-resource-scopes:
  shards: local

# All but the source cache, which lies in the home folder.
shared-fs-usage: [input-output, persistence, software-deployment, sources, storage-local-copies]
retries: 2
latency-wait: 60
local-cores: 2
