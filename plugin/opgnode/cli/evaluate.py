"""`opgnode eval`: the order of each command's steps, and what it prints. They are in `opgnode.tools.evaluation`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, Typer

from opgnode.cli import experiments, figures, options, terminal
from opgnode.cli.terminal import complain, say, tracked
from opgnode.errors import ImageError, OperatorError
from opgnode.extras import has_extra, missing_extra_message

if TYPE_CHECKING:
    from opgnode.config.settings import Settings
    from opgnode_reporting import Report

app = Typer(no_args_is_help=True, help="Measure the system against labelled data.")

Results = Annotated[Path, Option(metavar="DIR", help="Gets the figures as JSON and CSV, and plots.")]


@app.command()
def findings(
    truth: options.Truth,
    out: Results,
    images: options.TruthImages = None,
    reports: Annotated[
        Path | None, Option(metavar="DIR", help="Score what `opgnode read` wrote there instead.")
    ] = None,
    assessed: options.Assessed = None,
    weights: options.Weights = None,
    model_paths: options.Models = None,
    config: options.Config = None,
) -> None:
    """Score whole reports: tooth numbers, each kind of finding, and the OPG-Bench score."""
    from opgnode.tools.evaluation import comparison, output, provenance, result_files
    from opgnode.tools.evaluation.reports import find_images, load_reports
    from opgnode.tools.evaluation.truth import read_truth

    if reports and (weights or model_paths):
        raise OperatorError("--reports scores what was already read, so neither --weights nor --model goes with it")
    settings = options.settings_from(config, weights=weights, models=options.models(model_paths))
    cases = read_truth(truth, assessed or ())
    out.mkdir(parents=True, exist_ok=True)
    if reports:
        results = comparison.compare(cases, load_reports(settings, cases, images or truth.parent, reports))
        seen = None
    else:
        files = find_images(cases, images or truth.parent)
        results = comparison.compare(cases, _read_images(settings, files))
        seen = len(provenance.seen_in_training(settings, files))
    rows = results.classes + results.steps
    result_files.write_figures(out, vars(results) | {"seen_in_training": seen}, rows)
    if rows:
        terminal.out.print(output.findings_table(rows), soft_wrap=False)
    counted = ", ".join(results.assessed) or "tooth numbers"
    say(f"Score {results.score or '-'}; false findings per case {results.false_per_case or '-'}.")
    say(f"{results.cases} cases; 95% intervals over images. Counted: {counted}.")
    figures.say_what_was_measured(" and ".join(results.weights), seen, results.labelled_by)
    figures.plot(out, rows)
    if results.unread:
        complain(f"{len(results.unread)} cases have no reading and count as all missed, such as {results.unread[0]}")
        raise Exit(1)


@app.command()
def detectors(
    sources: options.Sources,
    out: Results,
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, val or test.", show_default="test, else val, else all")
    ] = None,
    renames: options.Renames = None,
    images: options.SourceImages = None,
    weights: options.Weights = None,
    model_paths: options.Models = None,
    config: options.Config = None,
) -> None:
    """Score each class of the experts against boxes and outlines: mAP50, precision, recall, F1, Dice and HD95."""
    from opgnode.pipeline.run import Pipeline
    from opgnode.tools.evaluation import output, provenance, result_files
    from opgnode.tools.evaluation.detectors import evaluate_image, samples_to_score
    from opgnode.tools.labels import labelled_radiographs
    from opgnode_models.evaluation.metrics import FLOOR, measure

    settings = options.settings_from(config, weights=weights, models=options.models(model_paths))
    with labelled_radiographs(sources, options.class_map(renames), images, settings, say) as labelled:
        samples = samples_to_score(labelled, split)
        out.mkdir(parents=True, exist_ok=True)
        detector = Pipeline(settings, confidence_floor=FLOOR).detector
        evaluated = [evaluate_image(detector, sample) for sample in tracked(samples, "Reading")]
    measured = measure(evaluated, detector.labels, surface_metrics=has_extra("train"))
    if not measured:
        raise OperatorError("the labels have no class that an expert answers")
    rows = output.class_rows(measured)
    name = provenance.weights_of(settings)
    seen = len(provenance.seen_in_training(settings, [sample.original for sample in samples]))
    results = {"images": len(samples), "classes": rows, "weights": name, "seen_in_training": seen}
    result_files.write_figures(out, results, rows)
    terminal.out.print(output.detectors_table(rows), soft_wrap=False)
    say(f"{len(samples)} images; 95% intervals over images. Every interval, and each tooth, is in {out}.")
    figures.say_what_was_measured(name, seen)
    figures.plot(out, output.without_single_teeth(rows), {row.name: row.precisions for row in measured})
    if not has_extra("train"):
        say(missing_extra_message("train", "Measuring HD95 and surface Dice"))


@app.command()
def compare(
    truth: options.Truth,
    out: Annotated[Path, Option(metavar="DIR", help="Gets the figures as JSON and CSV.")],
    weights: Annotated[Path | None, Option(metavar="DIR", help="The new weights.")] = None,
    model_paths: options.Models = None,
    current: Annotated[
        Path | None, Option(metavar="DIR", help="The weights in use.", show_default="those of the settings")
    ] = None,
    images: options.TruthImages = None,
    config: options.Config = None,
) -> None:
    """Hold new weights or a model against the current ones, on cases unseen in training, and say whether to switch."""
    from opgnode.tools.evaluation import output, provenance, result_files, weights_comparison
    from opgnode.tools.evaluation.reports import find_images
    from opgnode.tools.evaluation.truth import read_truth

    if not weights and not model_paths:
        raise OperatorError("give what is new, as --weights or --model")
    before = options.settings_from(config, weights=current)
    after = options.settings_from(config, weights=weights or current, models=options.models(model_paths))
    names = {"current_weights": provenance.weights_of(before), "new_weights": provenance.weights_of(after)}
    cases = read_truth(truth)
    files = find_images(cases, images or truth.parent)
    seen = provenance.seen_in_training(before, files) | provenance.seen_in_training(after, files)
    held_out = weights_comparison.held_out(cases, files, seen)
    if not held_out:
        raise OperatorError(f"the weights were trained on every patient of {truth}; export again once more is signed")
    out.mkdir(parents=True, exist_ok=True)
    readings = [_read_images(settings, list(held_out)) for settings in (before, after)]
    rows = weights_comparison.paired_rows(list(held_out.values()), *readings)
    verdict, reason = weights_comparison.judge(rows, len(held_out))
    counts = {"cases": len(held_out), "left_out": len(cases) - len(held_out)}
    result_files.write_figures(out, {**names, **counts, "classes": rows, "verdict": verdict, "reason": reason}, rows)
    terminal.out.print(output.comparison_table(rows), soft_wrap=False)
    say("Current: {current_weights}. New: {new_weights}.".format_map(names))
    say("{cases} held-out cases; {left_out} more are of patients who were trained on.".format_map(counts))
    say(f"{verdict.capitalize()}: {reason}.")


app.command()(experiments.vqa)
app.command()(experiments.ablation)


def _read_images(settings: "Settings", files: Sequence[Path]) -> list["Report | None"]:
    """Read each radiograph. None for one that cannot be read."""
    from opgnode.pipeline.run import Pipeline

    pipeline = Pipeline(settings)
    reports: list[Report | None] = []
    for file in tracked(files, "Reading"):
        try:
            reports.append(pipeline.read(file).report)
        except ImageError as error:
            complain(f"{file}: {error}")
            reports.append(None)
    return reports
