"""``disco-fever export``"""

from argparse import Namespace

from disco_fever.analysis.report import load_chosen
from disco_fever.cli.shared import check_file
from disco_fever.errors import InputError
from disco_fever.training.export import export_onnx


def run(options: Namespace) -> None:
    if options.out.suffix.lower() != ".onnx":
        raise InputError(f"{options.out}: the name must end in .onnx")
    check_file(options.out, options.force)
    model = load_chosen(options.model)
    difference = export_onnx(model, options.out, double=options.double)
    kind = "float64" if options.double else "float32"
    print(f"Wrote {options.out}; onnxruntime gives the model's scores to {difference:.1g}.")
    print(f"`inputs` is a {kind} matrix of the raw columns {', '.join(model.flat)}.")
    for name in model.ragged:
        fields = ", ".join(model.tagger.fields)
        print(f"`{name}` is float32, shaped (rows, entries, fields), zero-padded: {fields}.")
