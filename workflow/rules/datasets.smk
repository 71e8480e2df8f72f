"""Training, validation and test sets, from the shards or from the authors' files."""

COUNT = "{task}/{split}-{key}-{signal}-{background}"

if plan.public:

    rule convert:
        output:
            f"{OUT}/datasets/{DATASET}.h5",
        log:
            f"{OUT}/logs/convert/{DATASET}.log",
        benchmark:
            f"{OUT}/benchmarks/convert/{DATASET}.tsv"
        params:
            call=call(
                "workflow.scripts.datasets:convert",
                lambda w: {
                    "task": w.task,
                    "split": w.split,
                    "source": plan.public[w.task][w.split],
                    "limit": plan.jets(w.task, w.split),
                    "image": config["image"],
                    "pt_bins": config["pt_bins"],
                },
            ),
        conda:
            "../../envs/jets.yaml"
        threads: 1
        resources:
            **needs(describing_seconds, 1500, lambda w: 5e-3 * jets(w.task, w.split)),
        shell:
            CALL

else:

    checkpoint count:
        input:
            unpack(lambda w: old(shards(w.task, w.split, w))),
        output:
            f"{SHARDS}/counts/{COUNT}.json",
        log:
            f"{OUT}/logs/count/{COUNT}.log",
        params:
            call=call("workflow.scripts.datasets:count"),
        conda:
            "../../envs/jets.yaml"
        localrule: True
        priority: 1
        shell:
            CALL

    rule describe:
        input:
            unpack(lambda w: old(enough_shards(w.task, w.split))),
        output:
            temp(directory(f"{OUT}/datasets/{DATASET}.parts")),
        log:
            f"{OUT}/logs/describe/{DATASET}.log",
        benchmark:
            f"{OUT}/benchmarks/describe/{DATASET}.tsv"
        params:
            call=call("workflow.scripts.datasets:describe", lambda w: {"image": config["image"]}),
        conda:
            "../../envs/jets.yaml"
        priority: 1
        threads: 1
        resources:
            **needs(describing_seconds, 1500),
        shell:
            CALL

    rule split:
        input:
            source=ancient(rules.describe.output[0]),
        output:
            f"{OUT}/datasets/{DATASET}.h5",
        log:
            f"{OUT}/logs/split/{DATASET}.log",
        benchmark:
            f"{OUT}/benchmarks/split/{DATASET}.tsv"
        params:
            call=call("workflow.scripts.datasets:assemble", split_settings),
        conda:
            "../../envs/jets.yaml"
        priority: 2
        threads: 1
        resources:
            **needs(describing_seconds, 1000, lambda w: 2e-4 * jets(w.task, w.split)),
        shell:
            CALL_AND_CONSUME
