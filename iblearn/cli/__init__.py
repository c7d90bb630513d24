"""The `ibl` command. Each subcommand is a module that is imported only when it is called."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from ibl_core.errors import InputError
from iblearn.cli.options import remember_workspace
from iblearn.cli.printing import COMMAND, with_flags
from iblearn.formatting.blocks import visible

# The command NAME is `iblearn.cli.NAME:NAME`. Its summary stands here so that `--help` loads none.
COMMANDS = {
    "run": "Run an experiment, record its trials and print the summary.",
    "ingest": "Read a file into Parquet and show how it was read.",
    "condense": "Shrink a training set, say what that costs, and save the concept.",
    "predict": "Classify a file's rows with a concept.",
    "update": "Continue a concept with new rows, or start one.",
    "concept": "Show a concept, or save it under a name or as a file.",
    "serve": "Run an experiment on its schedule, until stopped.",
    "sql": "Query the results.",
    "report": "Write the results as one HTML page.",
    "export": "Write the results as one self-contained DuckDB file.",
    "generate": "Write rows of a generated domain.",
    "learners": "List the learners and their parameters.",
    "bound": "Give the paper's two sample-size bounds.",
    "cases": "Retrieve or compose design cases from influence graphs.",
}

INTERRUPTED = 130


class _Commands(click.Group):
    """Loads commands on demand, and turns their expected failures into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        ctx.meta[COMMAND] = command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal may not have every character.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # `ibl sql … | head` is no failure, and click ends it quietly.
        except InputError as error:
            raise _failure(str(error)) from error
        except OSError as error:
            named = error.filename and error.strerror
            message = f"{error.filename}: {error.strerror}" if named else str(error)
            raise _failure(message) from error
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


def _failure(message: str) -> click.ClickException:
    return click.ClickException("\n".join(map(visible, with_flags(message).split("\n"))))


@click.group("ibl", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="iblearn")
@remember_workspace
def main() -> None:
    """Instance-based learning in batches: CSV to Parquet to IB1, IB2 and IB3 to DuckDB.

    \b
    Examples:
      ibl run demo
      ibl run customers.csv --target churned
      ibl condense customers.csv --target churned --out fewer.csv
      ibl sql "select * from summary"
    """
