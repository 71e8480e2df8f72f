"""``disco-fever apply``"""

from argparse import Namespace

from disco_fever.analysis.progress import bar
from disco_fever.analysis.report import load_chosen
from disco_fever.analysis.scoring import score_tables
from disco_fever.cli.shared import check_file
from disco_fever.io.tables import Location, Table


def run(options: Namespace) -> None:
    tables = [Table(file) for file in options.files]
    out = Location.parse(options.out)
    inputs = [*(table.location.path for table in tables), *options.model.glob("weights.npz")]
    check_file(out.path, options.force, inputs)
    model = load_chosen(options.model)
    with bar("scoring", unit=" rows", unit_scale=True, delay=5) as shown:
        rows = score_tables(
            model, tables, out, name=options.name, keep=options.keep, progress=shown.update
        )
    print(f"Wrote {rows:,} rows to {out}, with the new column {options.name}.")
