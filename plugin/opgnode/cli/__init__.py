"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from opgnode.cli import (
    acceptance,
    ask,
    backfill,
    backup,
    bench,
    demo,
    doctor,
    evaluate,
    findings,
    jobs,
    model_list,
    models,
    patients,
    read,
    reviews,
    serve,
    train,
    users,
    written_reports,
)
from opgnode.cli.terminal import complain, show_traceback
from opgnode.errors import OperatorError, OpgnodeError
from opgnode.version import __version__

_EXIT_BY_SIGNAL = 128
_LONG_RUNNING = ("serve", "worker", "demo", "bench", "train", "eval", "backfill")
_ALLOCATIONS_PER_COLLECTION = 100_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    read.read,
    ask.ask,
    serve.serve,
    serve.worker,
    demo.demo,
    doctor.doctor,
    backfill.backfill,
    findings.findings,
    backup.backup,
    backup.restore,
    train.train,
    written_reports.parse_reports,
    bench.bench,
    users.audit,
):
    app.command()(command)
evaluate.app.command()(written_reports.prose)
models.app.command("list")(model_list.list_models)
app.add_typer(jobs.app, name="jobs")
app.add_typer(patients.app, name="patients")
app.add_typer(users.app, name="users")
app.add_typer(reviews.app, name="reviews")
app.add_typer(acceptance.app, name="acceptance")
app.add_typer(models.app, name="models")
app.add_typer(evaluate.app, name="eval")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"opgnode {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Read dental panoramic radiographs, and report to the PACS and the EHR. Not a certified medical device."""
    if context.invoked_subcommand not in _LONG_RUNNING:
        _tune_for_a_short_run()


def _tune_for_a_short_run() -> None:
    """Make garbage collection rare, and start no threads for linear algebra. Call this before NumPy is imported.

    The collector would search all that the libraries load again and again, and the threads would spin without work.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)


def main() -> None:
    """Run a command. An error that was foreseen is one line, and exits with 2 if it is the operator's, else with 1."""
    os.umask(0o077)  # everything that we write is patient data
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_EXIT_BY_SIGNAL + number))  # so that scratch files go
    if sys.platform == "win32":  # where output to a file or a pipe would have a code page that lacks most letters
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8")
    try:
        _run()
    except Exception as error:
        line = _one_line(error)
        if line is None:
            raise
        show_traceback(error)
        complain(line)
        sys.exit(2 if isinstance(error, OperatorError) else 1)


def _run() -> None:
    try:
        app(prog_name="opgnode")
    except Exception:
        from opgnode.faults import translated_errors  # it imports NumPy, which `--help` does without

        with translated_errors():
            raise


def _one_line(error: Exception) -> str | None:
    if isinstance(error, OpgnodeError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return None
