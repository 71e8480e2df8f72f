"""The fixed names under results/ are links into the folder of the scale last asked for."""

files = [f"{name}.{suffix}" for name in FIGURES for suffix in ("pdf", "png")]
files += ["metrics.csv", "models.csv", "checks.csv"] if plan.pairs else []
files += ["validation/w/mass_quantiles.csv"] if "w" in plan.tasks else []
files += [] if plan.public else [f"validation/{task}/cut_flow.csv" for task in plan.tasks]
LINKS = {name: f"{OUT}/{name}" for name in files}
LINKS |= {f"datasets/{t}/{s}.h5": dataset(t, s) for t in plan.tasks for s in SPLITS}


rule link:
    input:
        target=lambda w: LINKS[w.name],
        png=lambda w: [f"results/{w.name[:-3]}png"] if w.name.endswith(".pdf") else [],
    output:
        "results/{name}",
    log:
        f"{OUT}/logs/link/{{name}}.log",
    wildcard_constraints:
        name=one_of(LINKS),
    params:
        target=lambda w: LINKS[w.name],
    localrule: True
    priority: 4
    run:
        folder.link(Path(output[0]), Path(input.target))
