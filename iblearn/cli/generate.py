"""`ibl generate`."""

import sys
from pathlib import Path

import click

from ibl_core.evaluation.generators import DOMAINS
from iblearn.cli.printing import note
from iblearn.flows.experiments.spec import Generated
from iblearn.flows.options import validated
from iblearn.warehouse.output import require_unowned, write_csv, write_table

_BATCH_ROWS = 65_536


@click.command()
@click.argument("domain", type=click.Choice(list(DOMAINS)))
@click.option("--rows", type=int, default=1000, show_default=True)
@click.option(
    "--irrelevant",
    type=int,
    default=0,
    metavar="N",
    help="Add N attributes of pure noise. The usual numbers are 17 for led and 19 for waveform.",
)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A .csv or .parquet file. [default: CSV on standard output]",
)
def generate(domain: str, rows: int, irrelevant: int, seed: int, out: Path | None) -> None:
    """Write rows of a generated domain. The target is the column `class`.

    \b
    Examples:
      ibl generate waveform --rows 50000 --out waveform.parquet
      ibl generate disc --rows 500 > disc.csv
      ibl generate led --irrelevant 17 > led24.csv
    """
    if out:
        require_unowned(out)
    wanted = {"domain": domain, "rows": rows, "irrelevant": irrelevant, "seed": seed}
    table = validated(Generated, wanted).table()
    batches = table.to_batches(_BATCH_ROWS)
    if out is None:
        write_csv(sys.stdout.buffer, table.schema, batches)
    else:
        note(f"Wrote {write_table(out, table.schema, batches):,} rows to {out}.")
