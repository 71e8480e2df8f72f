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

# All but the source cache, which lies in the home folder.
shared-fs-usage: [input-output, persistence, software-deployment, sources, storage-local-copies]
# Through sacct, the plugin takes a job that is "CANCELLED by UID" to be running, for ever.
slurm-status-command: squeue
retries: 2
latency-wait: 60
local-cores: 2
