"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import os
import sys
from typing import Annotated

import typer

from opgnode import __version__
from opgnode.cli import ask, backfill, bench, demo, doctor, evaluate, jobs, read, reviews, serve, train, users
from opgnode.cli.terminal import complain
from opgnode.errors import UsageError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    read.read,
    ask.ask,
    serve.serve,
    serve.worker,
    demo.demo,
    doctor.doctor,
    backfill.backfill,
    train.train,
    bench.bench,
    users.audit,
):
    app.command()(command)
app.add_typer(jobs.app, name="jobs")
app.add_typer(users.app, name="users")
app.add_typer(reviews.app, name="reviews")
app.add_typer(evaluate.app, name="eval")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"opgnode {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Read dental panoramic radiographs, and report to the PACS and the EHR. Not a certified medical device."""


def main() -> None:
    os.umask(0o077)  # everything that we write is patient data
    try:
        app(prog_name="opgnode")
    except Exception as error:
        from sqlalchemy.exc import OperationalError

        from opgnode_dicom.errors import DicomError
        from opgnode_models import WeightsError
        from opgnode_models.labels.samples import DataError

        if isinstance(error, OperationalError):
            complain(f"the ledger cannot be used: {str(error.orig).splitlines()[0]}")
        elif isinstance(error, OSError) and error.strerror:
            complain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
        elif isinstance(error, UsageError | DicomError | WeightsError | DataError):
            complain(str(error))
        else:
            raise
        sys.exit(2 if isinstance(error, UsageError | WeightsError | DataError) else 1)
