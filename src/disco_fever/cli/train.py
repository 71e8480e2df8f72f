"""``disco-fever train``"""

from argparse import Namespace

from disco_fever.cli.fitting import fit_and_report


def run(options: Namespace) -> None:
    names = "hidden", "epochs", "batch_size", "learning_rate"
    network = {name: getattr(options, name) for name in names}
    fit_and_report(
        options,
        {"kind": "dnn", "inputs": options.features, **network},
        options.method,
        strengths=options.strength,
        target=options.target_flatness,
        device=options.device,
    )
