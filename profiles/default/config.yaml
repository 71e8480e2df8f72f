# Snakemake applies this profile by itself, also beside --profile.
cores: all
software-deployment-method: conda
conda-prefix: .envs/rules
# Costly files carry a hash of their settings and source in their names. The other triggers
# would redo them after an edit to a comment or to an unrelated package.
rerun-triggers: [mtime, params]
rerun-incomplete: true
keep-going: true
# The workflow takes a lock of its own, which a killed run does not leave behind.
nolock: true
force-use-threads: true
scheduler: greedy
