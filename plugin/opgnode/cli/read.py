"""`opgnode read`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn, Progress

from opgnode.cli import options
from opgnode.cli.terminal import complain, err, say


def read(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", readable=False, help="DICOM, PNG, JPEG or TIFF files, or folders."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder of results for each file.")],
    gsps: Annotated[bool, typer.Option("--gsps", help="Also write a presentation state.")] = False,
    pdf: Annotated[bool, typer.Option("--pdf", help="Also write the report as an Encapsulated PDF.")] = False,
    vlm_url: options.VlmUrl = None,
    vlm_model: options.VlmModel = None,
    weights: options.Weights = None,
    device: options.Device = None,
    force: options.Force = False,
    config: options.Config = None,
) -> None:
    """Read radiographs from files. The exit status is 0 only if every file was read."""
    from opgnode.logs import describe
    from opgnode.reading.batch import plan, read_file
    from opgnode.reading.detect import Detector
    from opgnode_dicom.errors import NotPanoramic

    settings = options.settings_from(config, weights=weights, device=device, vlm=options.vlm(vlm_url, vlm_model))
    tasks, detector, unread = plan(files, out), Detector(settings.weights, settings.experts, settings.device), 0
    out.mkdir(parents=True, exist_ok=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        for task in progress.track(tasks, description="Reading"):
            try:
                report = read_file(task, detector, settings, force=force, also=["gsps"] * gsps + ["pdf"] * pdf)
            except Exception as error:
                unread += 1
                complain(f"{task.file}: {'skipped, as ' if isinstance(error, NotPanoramic) else ''}{describe(error)}")
            else:
                warnings = "".join(f" WARNING: {warning}" for warning in report.warnings)
                warnings += "".join(f" {note}" for note in report.model_notes[:1])
                say(f"{task.file}: {len(report.teeth)} teeth, {len(report.findings)} findings -> {task.out}{warnings}")
    raise typer.Exit(1 if unread else 0)
