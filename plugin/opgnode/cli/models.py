"""`opgnode models`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich import box
from rich.table import Table
from typer import Argument, Option, Typer

from opgnode.cli import options, terminal
from opgnode.cli.terminal import plain, say
from opgnode.errors import ImageError

if TYPE_CHECKING:
    from opgnode.config.settings import Settings
    from opgnode_models import Grey

app = Typer(no_args_is_help=True, help="Try a detector of your own.")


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
    from opgnode.config.experts import ModelSettings
    from opgnode.pipeline.detection.site_models import mapped_classes, proposed_classes
    from opgnode.tools import model_check
    from opgnode_models.packs.formats import open_model

    settings = options.settings_from(config, models=options.models([model_path]), device=device)
    given = ModelSettings(path=model_path.expanduser())
    name, chosen = next((name, model) for name, model in settings.models.items() if model.is_same_file(given))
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
