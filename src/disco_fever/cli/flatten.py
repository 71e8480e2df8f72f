"""``disco-fever flatten``"""

from argparse import Namespace

from disco_fever.cli.fitting import fit_and_report


def run(options: Namespace) -> None:
    sign = -1 if options.signal_low else 1
    tagger = {"kind": "variable", "inputs": [options.score], "sign": sign}
    fit_and_report(options, tagger, "quantile", device="cpu")
