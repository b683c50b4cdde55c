"""`opgnode eval`. The work is in `opgnode.tools.evaluation`."""

from pathlib import Path
from typing import Annotated

from rich import box
from rich.table import Table
from typer import Argument, Exit, Option, Typer

from opgnode.cli import options, terminal
from opgnode.cli.terminal import complain, plain, say, tracked
from opgnode.errors import OperatorError

app = Typer(no_args_is_help=True, help="Measure the system against labelled data.")

Results = Annotated[Path, Option(metavar="DIR", help="Gets the figures as JSON and CSV, and plots.")]
Truth = Annotated[Path, Argument(help="What readers found: .jsonl, a .csv of triples, or one of DENTEX's .json files.")]
Images = Annotated[Path | None, Option(metavar="DIR", help="Where the radiographs are.", show_default="beside TRUTH")]


@app.command()
def findings(
    truth: Truth,
    out: Results,
    images: Images = None,
    reports: Annotated[
        Path | None, Option(metavar="DIR", help="Score what `opgnode read` wrote there instead.")
    ] = None,
    assessed: Annotated[
        list[str] | None,
        Option(metavar="FIELD[=VALUE]", help="What the readers looked for. Repeatable.", show_default="all they found"),
    ] = None,
    weights: options.Weights = None,
    config: options.Config = None,
) -> None:
    """Score whole reports: tooth numbers, each kind of finding, and the OPG-Bench score."""
    from opgnode.tools.evaluation import output
    from opgnode.tools.evaluation.findings import evaluate_findings

    if reports and weights:
        raise OperatorError("--reports scores what was already read, so --weights does not go with it")
    settings = options.settings_from(config, weights=weights)
    results, left_out = evaluate_findings(
        settings, truth, out, images=images, reports_dir=reports, assessed=assessed or (), track=tracked, warn=complain
    )
    rows = results.classes + results.steps
    if rows:
        terminal.out.print(output.findings_table(rows), soft_wrap=False)
    counted = ", ".join(results.assessed) or "tooth numbers"
    say(f"Score {results.score or '-'}; false findings per case {results.false_per_case or '-'}.")
    say(f"{results.cases} cases; 95% intervals over images. Counted: {counted}.")
    _say_what_was_measured(" and ".join(results.weights), results.seen_in_training)
    for line in left_out:
        say(line)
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
    config: options.Config = None,
) -> None:
    """Score each class of the experts against boxes and outlines: mAP50, precision, recall, F1, Dice and HD95."""
    from opgnode.tools.evaluation import output
    from opgnode.tools.evaluation.detectors import evaluate_detectors
    from opgnode.tools.labels import labelled_radiographs

    settings = options.settings_from(config, weights=weights)
    with labelled_radiographs(sources, options.class_map(renames), images, settings, say) as samples:
        results, left_out = evaluate_detectors(settings, samples, out, split=split, track=tracked)
    terminal.out.print(output.detectors_table(results.classes), soft_wrap=False)
    say(f"{results.images} images; 95% intervals over images. Every interval, and each tooth, is in {out}.")
    _say_what_was_measured(results.weights, results.seen_in_training)
    for line in left_out:
        say(line)


@app.command()
def compare(
    truth: Truth,
    weights: Annotated[Path, Option(metavar="DIR", help="The new weights.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets the figures as JSON and CSV.")],
    current: Annotated[
        Path | None, Option(metavar="DIR", help="The weights in use.", show_default="those of the settings")
    ] = None,
    images: Images = None,
    config: options.Config = None,
) -> None:
    """Hold new weights against the current ones, on cases that neither was trained on, and say whether to switch."""
    from opgnode.tools.evaluation import output
    from opgnode.tools.evaluation.weights_comparison import compare_weights

    before, after = (options.settings_from(config, weights=folder) for folder in (current, weights))
    results = compare_weights(before, after, truth, out, images=images, track=tracked, warn=complain)
    terminal.out.print(output.comparison_table(results.classes), soft_wrap=False)
    say(f"Current: {results.current_weights}. New: {results.new_weights}.")
    say(f"{results.cases} held-out cases; {results.left_out} more are of patients who were trained on.")
    say(f"{results.verdict.capitalize()}: {results.reason}.")


@app.command()
def vqa(
    file: Annotated[Path, Argument(help="Questions, as .tsv, .csv or .jsonl.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets the results. Run again with the same one to resume.")],
    images: Annotated[
        Path | None, Option(metavar="DIR", help="Where named images are.", show_default="beside FILE")
    ] = None,
    condition: Annotated[
        list[str] | None, Option(help="baseline, tools or no-model. Repeatable.", show_default="all")
    ] = None,
    vlm_url: options.VlmUrl = None,
    vlm_model: options.VlmModel = None,
    judge: Annotated[
        str | None, Option(metavar="NAME", help="The model in the settings that grades open answers.")
    ] = None,
    weights: options.Weights = None,
    config: options.Config = None,
) -> None:
    """Answer a file of questions with and without tools, and score the answers."""
    from opgnode.tools.evaluation.vqa import evaluate_questions

    settings = options.settings_from(config, weights=weights, vlm=options.vlm(vlm_url, vlm_model))
    summary = evaluate_questions(
        settings, file, out, images=images, conditions=condition or (), judge_name=judge, track=tracked, warn=complain
    )
    if summary.rows:
        table = Table(*summary.rows[0], box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
        for row in summary.rows:
            table.add_row(*map(plain, row.values()))
        terminal.out.print(table, soft_wrap=False)
    if summary.failed:
        complain(f"{summary.failed} answers failed and are in no score; run the same command again to retry them")
        raise Exit(1)


def _say_what_was_measured(weights: str, seen_in_training: int | None) -> None:
    say(f"Weights: {weights or 'none'}.")
    if seen_in_training:
        complain(f"the weights were trained or tuned on {seen_in_training} of these images, so the figures flatter")
