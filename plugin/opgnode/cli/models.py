"""`opgnode models`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich import box
from rich.table import Table
from typer import Argument, Option, Typer

from opgnode.cli import options, terminal
from opgnode.cli.tables import print_rows
from opgnode.cli.terminal import plain, say
from opgnode.errors import ImageError, OperatorError

if TYPE_CHECKING:
    from opgnode.config.settings import Settings
    from opgnode.storage.ledger.queries import JobRecord
    from opgnode.storage.node import Node
    from opgnode_models import Grey
    from opgnode_models.evaluation.intervals import Estimate

app = Typer(no_args_is_help=True, help="Check, watch and calibrate a detector of your own.")

_Sites = Annotated[list[str] | None, Option(metavar="NAME", help="Only this site. Repeatable.")]


@app.command()
def check(
    model_path: Annotated[Path, Argument(metavar="MODEL", help="An ONNX file, a checkpoint or a model's folder.")],
    radiograph: Annotated[
        Path | None, Argument(help="A DICOM file or a picture.", show_default="a drawn panoramic")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Gets a PNG of the detections.")] = Path("model-check.png"),
    device: options.Device = None,
    config: options.Config = None,
) -> None:
    """Show what a model takes and finds, its time, and a picture. The exit status is 0 only if it can be used."""
    from opgnode.pipeline.detection.site_models import mapped_classes, proposed_classes
    from opgnode.tools import model_check
    from opgnode_models.packs.formats import open_model

    if out.suffix.lower() != ".png":
        raise OperatorError("--out names the picture to write, and must end in .png")
    if radiograph and out.exists() and out.samefile(radiograph):
        raise OperatorError("--out would overwrite the radiograph; give the picture another name")
    settings = options.settings_from(config, models=options.models([model_path]), device=device)
    name, chosen = next((name, model) for name, model in settings.models.items() if model.is_at(model_path))
    model = open_model(chosen.path, settings.device, chosen.first_class_index)
    for subject, fact in model_check.describe(model).items():
        say(f"{subject}: {fact}")

    image = _image(radiograph, settings)
    trial = model_check.try_out(model, chosen, settings, image)
    counts = Counter(one.class_name for one in trial.found)
    table = Table("Its class", "Our class", "Found", box=box.SIMPLE_HEAD)
    for theirs, label in proposed_classes(chosen, model).items():
        table.add_row(plain(theirs), "UNKNOWN" if label is None else plain(label or "left out"), str(counts[theirs]))
    terminal.out.print(table, soft_wrap=False)
    say(f"Time: {trial.seconds * 1000:.0f} ms for each radiograph")
    model_check.draw(image, trial.found, out)
    say(f"Picture: {out}" + ("" if radiograph else ", on a drawing. Give a real radiograph to judge the model"))
    mapped_classes(name, chosen, model)


@app.command()
def watched(
    site: _Sites = None, as_json: options.Json = False, data_dir: options.DataDir = None, config: options.Config = None
) -> None:
    """Compare each watched model, and the drafts, with what readers have signed."""
    from opgnode.tools.site_trial import watched_rows

    node = options.open_node(config, data_dir, reads_only=True)
    rows = watched_rows(node, _signed_studies(node, site))
    if as_json:
        print_rows(map(asdict, rows), as_json=True)
        return
    if not rows:
        say("No study that a watched model has seen is signed yet.")
    for (name, sha256), of_model in groupby(rows, lambda row: (row.model, row.sha256)):
        kinds = list(of_model)
        say(f"{name} ({sha256[:12]}), on {kinds[0].studies} signed studies")
        table = Table("", "F1", "Precision", "Recall", box=box.SIMPLE_HEAD)
        for row in kinds:
            table.add_row(f"{row.kind}: {row.signed} signed", style="bold")
            table.add_row("  watched", *map(_figure, row.watched.values()))
            table.add_row("  draft", *map(_figure, row.draft.values()))
            if row.unjudged:
                table.add_row(f"  {row.unjudged} not judged")
        terminal.out.print(table, soft_wrap=False)


@app.command()
def calibrate(
    name: Annotated[str, Argument(help="The model's name in the settings.")],
    out: Annotated[Path, Option(metavar="FILE", help="Gets the calibration, as JSON.")],
    studies: Annotated[int, Option(min=1, help="Use at most so many, the newest.")] = 500,
    site: _Sites = None,
    model_paths: options.Models = None,
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """Read the signed studies again with a model, fit its confidences to them, and show which use is best."""
    from opgnode.jobs.routing_record import recalled
    from opgnode.storage.node import Node
    from opgnode.storage.spool import replace_file
    from opgnode.tools import site_calibration

    if not out.absolute().parent.is_dir():
        raise OperatorError(f"--out: there is no folder {out.parent}")
    settings = options.settings_from(config, data_dir=data_dir, models=options.models(model_paths))
    node = Node.open(recalled(settings), create=False, reads_only=True)
    calibration, results = site_calibration.calibrate(node, name, _signed_studies(node, site, studies))
    replace_file(out.absolute(), calibration.model_dump_json(indent=1))

    say(f"F1 against {calibration.studies} signed studies")
    table = Table("", "Uncalibrated", "Calibrated", box=box.SIMPLE_HEAD)
    for result in results:
        table.add_row(f"{result.kind}: {result.signed} signed", style="bold")
        table.add_row("  without the model", _figure(result.uncalibrated["standard"]))
        for use in site_calibration.USES:
            fitted = _figure(result.calibrated[use]) if result.calibrated else "too few signed"
            table.add_row(f"  {use}", _figure(result.uncalibrated[use]), fitted)
    terminal.out.print(table, soft_wrap=False)
    say(f'To apply it, give {out} as models.{name}.calibration_file, with use = "replace" or "join".')


def _signed_studies(node: "Node", sites: list[str] | None, most: int | None = None) -> Iterator["JobRecord"]:
    from opgnode.storage.ledger.queries import job_record
    from opgnode.tools.site_trial import signed_job_ids

    for job_id in terminal.tracked(signed_job_ids(node, sites)[:most], "Signed studies"):
        yield job_record(node.ledger, job_id)


def _figure(estimate: "Estimate | None") -> str:
    return "-" if estimate is None else str(estimate)


def _image(radiograph: Path | None, settings: "Settings") -> "Grey":
    import numpy as np

    from opgnode.pipeline.image.synthetic import draw_panoramic
    from opgnode.pipeline.run import Pipeline

    if radiograph is None:
        return np.asarray(draw_panoramic() / 255, np.float32)
    try:
        return Pipeline(settings).open(radiograph).film
    except ImageError as error:
        raise ImageError(f"{radiograph}: {error}") from error
