"""`opgnode read`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from opgnode.cli import options
from opgnode.cli.remedies import flags_for
from opgnode.cli.terminal import complain, say, show_traceback, tracked
from opgnode.errors import UnsuitableImage

if TYPE_CHECKING:
    from opgnode.config.destinations import DicomObject
    from opgnode.files.batch import FileFailed, FileRead
    from opgnode_reporting.reasons import Reason


def read(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", readable=False, help="DICOM files, pictures, zips, folders or CDs.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Gets a folder of results for each file.")],
    gsps: Annotated[bool, Option("--gsps", help="Also write a presentation state.")] = False,
    pdf: Annotated[bool, Option("--pdf", help="Also write report.pdf, and the same as DICOM.")] = False,
    language: options.Language = None,
    notation: options.Notation = None,
    vlm_url: options.VlmUrl = None,
    vlm_model: options.VlmModel = None,
    plain_http: options.PlainHttp = None,
    weights: options.Weights = None,
    model_paths: options.Models = None,
    device: options.Device = None,
    workers: Annotated[
        int | None,
        Option(min=1, max=60, help="How many processes read at once.", show_default="by the cores and files, up to 4"),
    ] = None,
    force: options.Force = False,
    flip: options.Flip = False,
    turn: options.Turn = 0,
    config: options.Config = None,
) -> None:
    """Read radiographs from files. The exit status is 0 only if every file was read.

    On a CD or in a zip that has a panoramic, the other kinds of image are passed over.
    """
    from opgnode.files.batch import reading_all
    from opgnode.files.inputs import find_images
    from opgnode.files.processes import default_workers
    from opgnode.files.reading import FileReader
    from opgnode.pipeline.run import Pipeline

    settings = options.settings_from(
        config,
        language=language,
        notation=notation,
        weights=weights,
        models=options.models(model_paths),
        device=device,
        vlm=options.vlm(vlm_url, vlm_model),
        plain_http_hosts=plain_http or None,
    )
    steps = options.orientation_steps(flip, turn)
    options.mention_unused_gpu(settings)
    pipeline = Pipeline(settings)
    pipeline.warm_up()
    images = find_images(files, out, settings.limits)
    out.mkdir(parents=True, exist_ok=True)
    also: list[DicomObject] = []
    if gsps:
        also.append("gsps")
    if pdf:
        also.append("pdf")
    reader = FileReader(pipeline, force=force, also=also, steps=steps)
    with reading_all(reader, images, out, workers or default_workers(pipeline, len(images))) as outcomes:
        all_read = _tell_all(tracked(outcomes, "Reading", len(images)), is_reoriented=bool(steps))
    raise Exit(0 if all_read else 1)


def _tell_all(outcomes: "Iterable[FileRead | FileFailed]", *, is_reoriented: bool) -> bool:
    """Print each image's line, and return whether all were read that are not passed over."""
    from opgnode.files.batch import FileRead

    media_read: set[Path | None] = set()
    media_passed_over: set[Path | None] = set()
    failed = False
    for outcome in outcomes:
        _tell(outcome, is_reoriented=is_reoriented)
        if isinstance(outcome, FileRead):
            media_read.add(outcome.image.medium)
            failed |= outcome.report.withheld
        elif outcome.image.medium and isinstance(outcome.error, UnsuitableImage):
            media_passed_over.add(outcome.image.medium)
        else:
            failed = True
    return not failed and media_passed_over <= media_read


def _tell(outcome: "FileRead | FileFailed", *, is_reoriented: bool) -> None:
    """Print one image's line. A remedy's flags are for the image as it is stored, so a reoriented one gets none."""
    from opgnode.files.batch import FileFailed

    reasons: Sequence[Reason]
    if isinstance(outcome, FileFailed):
        show_traceback(outcome.error)
        line = _failure_line(outcome)
        reasons = [outcome.error.reason] if isinstance(outcome.error, UnsuitableImage) else []
    elif outcome.report.withheld:
        line = f"{outcome.image}: not read -> {outcome.folder} WARNING: {' '.join(outcome.report.warnings)}"
        reasons = outcome.report.warning_reasons
    else:
        say(_success_line(outcome))
        return
    flags = " or ".join(dict.fromkeys(flags_for(reasons)))
    complain(f"{line} (try {flags})" if flags and not is_reoriented else line)


def _success_line(outcome: "FileRead") -> str:
    report = outcome.report
    parts = [f"{outcome.image}: {len(report.teeth)} teeth, {len(report.findings)} findings -> {outcome.folder}"]
    if outcome.folder != outcome.expected_folder:
        parts.append(f"(not {outcome.expected_folder}, which holds another image's results or other files)")
    parts += [f"WARNING: {warning}" for warning in report.warnings]
    parts += report.model_notes[:1]
    return " ".join(parts)


def _failure_line(outcome: "FileFailed") -> str:
    from opgnode.logs import describe

    cause = describe(outcome.error)
    if isinstance(outcome.error, UnsuitableImage):
        cause = f"skipped, as {cause}"
    if outcome.expected_folder.exists() and not outcome.image.member:
        cause += f"; what {outcome.expected_folder} holds is from an earlier run, and may be another patient's"
    return f"{outcome.image}: {cause}"
