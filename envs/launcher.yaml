# Snakemake itself, for ./run.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - conda=26.5.0
  - packaging=25.0
  - psutil=7.2.2
  - pip=26.2.1
  - pip:
      - snakemake==9.27.2
      - snakemake-executor-plugin-htcondor==0.3.0
      - snakemake-executor-plugin-slurm==2.8.0
