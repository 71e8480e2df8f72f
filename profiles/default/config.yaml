# Snakemake applies this profile by itself, also beside --profile.
cores: all
software-deployment-method: conda
conda-prefix: .envs/rules
# Costly files carry a hash of their settings and source in their names. The other triggers
# would redo them after an edit to a comment or to an unrelated package.
rerun-triggers: [mtime, params]
# Every output appears whole or not at all. Redoing one that a killed run left marked as incomplete
# would make Snakemake 9.27 skip the jobs after it. The second line is for --report.
ignore-incomplete: true
rerun-incomplete: true
keep-going: true
# The workflow takes a lock of its own, which a killed run does not leave behind.
nolock: true
force-use-threads: true
scheduler: greedy
