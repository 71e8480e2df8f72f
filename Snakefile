"""DisCo Fever (arXiv:2001.05310), from Pythia to the figures."""

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/files.smk"
include: "workflow/rules/resources.smk"
include: "workflow/rules/simulation.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/validation.smk"
include: "workflow/rules/figures.smk"
include: "workflow/rules/links.smk"


report: "workflow/report/workflow.rst"


rule all:
    default_target: True
    input:
        [f"results/{name}" for name in LINKS],


onstart:
    start()
