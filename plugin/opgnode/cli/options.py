"""Flags that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from opgnode.cli.terminal import complain
from opgnode.errors import OperatorError

if TYPE_CHECKING:
    from opgnode.config.settings import Settings
    from opgnode.storage.node import Node
    from opgnode_reporting.view import OrientationStep

Config = Annotated[
    Path | None, Option("--config", "-c", envvar="OPGNODE_CONFIG", metavar="FILE", help="Settings, as TOML.")
]
DataDir = Annotated[Path | None, Option(metavar="DIR", help="Ledger and spool.", show_default="opgnode-data")]
Weights = Annotated[Path | None, Option(metavar="DIR", help="A site's own weights.", show_default="the bundled ones")]
Models = Annotated[
    list[Path] | None,
    Option("--model", metavar="PATH", help="A detector of your own: ONNX, a checkpoint or a folder. Repeatable."),
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda or cuda:N.", show_default="a GPU if there is one")
]
Pacs = Annotated[str | None, Option(metavar="AET@HOST:PORT", help="The PACS. A DICOMweb URL means STOW-RS.")]
Fhir = Annotated[str | None, Option(metavar="URL", help="The EHR's FHIR R4 base URL.")]
VlmUrl = Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible endpoint. Images are sent to it.")]
VlmModel = Annotated[str | None, Option(metavar="NAME", help="The vision-language model at that endpoint.")]
Language = Annotated[str | None, Option(metavar="CODE", help="Of the report: en, de or es.", show_default="en")]
Notation = Annotated[
    str | None, Option(metavar="NAME", help="Of its teeth: fdi, universal or palmer.", show_default="fdi")
]
Force = Annotated[bool, Option("--force", help="Read it even if it does not seem to be a sound panoramic.")]
Flip = Annotated[bool, Option("--flip", help="Swap the image's left and right before reading it.")]
Turn = Annotated[int, Option(metavar="DEGREES", help="Turn it clockwise by 90, 180 or 270, after any flip.")]
PlainHttp = Annotated[
    list[str] | None, Option(metavar="HOST", help="Let this host have patient data without TLS. Repeatable.")
]
Sources = Annotated[
    list[Path],
    Argument(
        metavar="FOLDER...",
        help="Labelled radiographs: COCO, YOLO, Pascal VOC, LabelMe, DENTEX or exported reviews. Or a truth file.",
    ),
]
Renames = Annotated[
    list[str] | None, Option("--map", metavar="NAME=CLASS", help="Our class for a source's; NAME= leaves it out.")
]
SourceImages = Annotated[
    Path | None,
    Option(
        "--images", metavar="DIR", help="Where a manifest's or a truth file's images are.", show_default="beside it"
    ),
]
Truth = Annotated[Path, Argument(help="What readers found: .jsonl, a .csv of triples, or one of DENTEX's .json files.")]
TruthImages = Annotated[
    Path | None, Option(metavar="DIR", help="Where the radiographs are.", show_default="beside TRUTH")
]
Assessed = Annotated[
    list[str] | None,
    Option(metavar="FIELD[=VALUE]", help="What the readers looked for. Repeatable.", show_default="all they found"),
]
ResumableOut = Annotated[Path, Option(metavar="DIR", help="Gets the results. Run again with the same one to resume.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def vlm(url: str | None, model: str | None) -> dict[str, Any] | None:
    """The `vlm` settings that `--vlm-url` and `--vlm-model` stand for. Their model is named `default`, and leads."""
    if (url is None) != (model is None):
        raise OperatorError("--vlm-url and --vlm-model go together")
    if url is None:
        return None
    return {"models": {"default": {"url": url, "model": model}}, "lead": "default"}


def models(paths: list[Path] | None) -> dict[str, Any] | None:
    """The `models` settings that `--model` stands for."""
    from opgnode.config.experts import model_tables

    return model_tables(paths) if paths else None


def orientation_steps(flip: bool, turn_degrees: int) -> tuple["OrientationStep", ...]:
    """The steps that `--flip` and `--turn` stand for."""
    from opgnode_reporting.view import OrientationStep

    quarter_turns, rest = divmod(turn_degrees % 360, 90)
    if rest:
        raise OperatorError("--turn takes 90, 180 or 270")
    return (OrientationStep.FLIP,) * flip + (OrientationStep.TURN,) * quarter_turns


def settings_from(config: Path | None, **flags: Any) -> "Settings":
    """Load a command's settings, and silence the libraries. A command other than the node logs only at `debug`."""
    from opgnode import logs
    from opgnode.config.loading import load_settings

    logs.silence_libraries()
    settings = load_settings(config, **flags)
    if settings.log_level == "debug":
        logs.configure(settings.log_level)
    return settings


def mention_unused_gpu(settings: "Settings") -> None:
    """Tell a user whose GPU stays idle for want of the extra how to install it."""
    from opgnode.extras import unused_gpu_hint

    hint = unused_gpu_hint(settings.device)
    if hint:
        complain(hint)


def class_map(renames: list[str] | None) -> dict[str, str]:
    """Our class for each name that `--map` gives."""
    classes = {}
    for rename in renames or ():
        theirs, separator, ours = rename.rpartition("=")
        if not separator:
            raise OperatorError(f"--map {rename}: expected NAME=CLASS, or NAME= to leave the class out")
        classes[theirs] = ours
    return classes


def open_node(config: Path | None, data_dir: Path | None, *, create: bool = False, reads_only: bool = False) -> "Node":
    """Open a node's data, with the routing that it last ran with. A command that writes upgrades an old ledger."""
    from opgnode.jobs.routing_record import recalled
    from opgnode.storage.node import Node

    settings = settings_from(config, data_dir=data_dir)
    return Node.open(recalled(settings), create=create, reads_only=reads_only, announce=complain)
