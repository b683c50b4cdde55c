"""`opgnode eval vqa` and `opgnode eval ablation`: the experiments of AgenTeeth and of OPGAgent."""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from opgnode.cli import figures, options, terminal
from opgnode.cli.terminal import complain, say, tracked
from opgnode.errors import ImageError, OperatorError, TransientError
from opgnode.extras import has_extra, missing_extra_message

if TYPE_CHECKING:
    from opgnode.tools.evaluation.answering import Answerer
    from opgnode.tools.evaluation.judging import ScoredAnswer, Scorer
    from opgnode.tools.evaluation.questions import BenchmarkQuestion


def vqa(
    file: Annotated[Path, Argument(help="Questions, as .tsv, .csv or .jsonl.")],
    out: options.ResumableOut,
    images: Annotated[
        Path | None, Option(metavar="DIR", help="Where named images are.", show_default="beside FILE")
    ] = None,
    condition: Annotated[
        list[str] | None,
        Option(help="baseline, evidence, no-overlays, tools or no-model. Repeatable.", show_default="all"),
    ] = None,
    weaker: Annotated[
        list[str] | None,
        Option(
            metavar="EXPERT=PATH",
            help="Also run `evidence` with this model as that expert. With EXPERT=30%, the expert loses that share of "
            "its detections. Repeatable.",
        ),
    ] = None,
    vlm_url: options.VlmUrl = None,
    vlm_model: options.VlmModel = None,
    judge: Annotated[
        list[str] | None, Option(metavar="NAME", help="A model in the settings that grades open answers. Repeatable.")
    ] = None,
    weights: options.Weights = None,
    model_paths: options.Models = None,
    config: options.Config = None,
) -> None:
    """Answer a file of questions with and without the experts' evidence, as AgenTeeth does, and score the answers."""
    from opgnode.tools.evaluation import answer_summary, answering, judging, output, provenance, questions, result_files

    settings = options.settings_from(
        config, weights=weights, models=options.models(model_paths), vlm=options.vlm(vlm_url, vlm_model)
    )
    model = judging.answering_model(settings.vlm, judge or ())
    answerer = answering.Answerer(settings, out, model, weaker or ())
    conditions = answerer.conditions(condition or ())
    with TemporaryDirectory() as scratch:
        entries = questions.read_questions(file, images or file.parent, Path(scratch), complain)
        scorer = judging.Scorer(settings.vlm, out, judge or (), entries)
        out.mkdir(parents=True, exist_ok=True)
        plan = list(product(entries, conditions))
        scored = [one for entry, name in tracked(plan, "Asking") for one in _scores(answerer, scorer, entry, name)]
    failed = sum(len(scorer.judges_of(entry)) for entry, _ in plan) - len(scored)
    rows = answer_summary.summarise(scored, conditions)
    summary = {
        "failed": failed,
        "rows": rows,
        "weights": provenance.weights_of(settings),
        "model": model.settings.model if model else None,
        "judges": {name: settings.vlm.models[name].model for name in judge or ()},
    }
    result_files.write_json(out / "summary.json", summary, ["scores.png"])
    if rows:
        terminal.out.print(output.answers_tables(rows), soft_wrap=False)
        say("In percent; 95% intervals over images. A difference is in points, from the condition evidence.")
        say(f"Model: {summary['model'] or 'none'}. Weights: {summary['weights']}.")
    if not has_extra("plots"):
        say(missing_extra_message("plots", "Drawing the plot"))
    elif rows:
        from opgnode.tools.evaluation.plots import plot_scores

        plot_scores(out / "scores.png", rows)
    if model and model.settings.max_images == 1 and answering.EVIDENCE in conditions:
        complain(f"the model {model.name} takes one picture at a time, so it saw no overlay under any condition")
    if failed:
        complain(f"{failed} answers or grades failed and are in no score; run the same command again to retry them")
        raise Exit(1)


def _scores(answerer: "Answerer", scorer: "Scorer", entry: "BenchmarkQuestion", condition: str) -> list["ScoredAnswer"]:
    """Answer one question, and return the scores that could be had. What fails is named."""
    from opgnode.pipeline.vlm.client import ModelError

    try:
        answer = answerer.answer(entry, condition)
    except (ModelError, ImageError, OperatorError) as error:
        complain(f"question {entry.index}, {condition}: {error}")
        return []
    scores = []
    for judge in scorer.judges_of(entry):
        try:
            scores.append(scorer.score(entry, answer, judge))
        except ModelError as error:
            complain(f"question {entry.index}, {condition}: the judge {judge and judge.name} failed: {error}")
    return scores


def ablation(
    truth: options.Truth,
    out: options.ResumableOut,
    images: options.TruthImages = None,
    row: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="planner, zoo, spatial, detection or no-model. Repeatable.", show_default="all"),
    ] = None,
    assessed: options.Assessed = None,
    vlm_url: options.VlmUrl = None,
    vlm_model: options.VlmModel = None,
    weights: options.Weights = None,
    model_paths: options.Models = None,
    config: options.Config = None,
) -> None:
    """Score OPGAgent's table 3: one language model, then several, then the tooth map too, then all detectors."""
    from opgnode.pipeline.run import Pipeline
    from opgnode.tools.evaluation import opgagent, output, provenance, result_files
    from opgnode.tools.evaluation.ablation import table_rows
    from opgnode.tools.evaluation.remembered_replies import remembering_models
    from opgnode.tools.evaluation.reports import find_images
    from opgnode.tools.evaluation.truth import label_sources, read_truth

    settings = options.settings_from(
        config, weights=weights, models=options.models(model_paths), vlm=options.vlm(vlm_url, vlm_model)
    )
    models = remembering_models(settings.vlm, out)
    names = opgagent.chosen_rows(row or (), models)
    cases = [case for case in read_truth(truth, assessed or ()) if case.assessed]
    if not cases:
        raise OperatorError(f"{truth}: it has no findings; say with --assessed what the readers looked for")
    files = find_images(cases, images or truth.parent)
    pipeline = Pipeline(settings, cache_dir=out / "evidence")
    out.mkdir(parents=True, exist_ok=True)
    finished = []
    readings: dict[str, list[opgagent.RowReading]] = {name: [] for name in names}
    for case, file in tracked(list(zip(cases, files, strict=True)), "Reading"):
        try:
            reader = opgagent.Rows(pipeline, models, file)
            own = {name: reader.read(name) for name in names}
        except (ImageError, TransientError) as error:
            complain(f"{file}: {error}")
            continue
        finished.append(case)
        for name in names:
            readings[name].append(own[name])
    failed = len(cases) - len(finished)
    if finished:
        rows = table_rows(finished, readings)
        used = {model.name: model.settings.model for model in models}
        weights_name = provenance.weights_of(settings)
        seen = len(provenance.seen_in_training(settings, files))
        results = {"cases": len(finished), "failed": failed, "rows": rows, "models": used, "weights": weights_name}
        sources = label_sources(finished)
        result_files.write_figures(out, results | {"seen_in_training": seen, "labelled_by": sources}, rows)
        terminal.out.print(output.ablation_tables(rows), soft_wrap=False)
        say(f"{len(finished)} cases; 95% intervals over images. Models: {', '.join(used.values()) or 'none'}.")
        figures.say_what_was_measured(weights_name, seen, sources)
        figures.plot(out, rows)
    if len(models) == 1 and {opgagent.ZOO, opgagent.SPATIAL} & set(names):
        complain("a finding takes two sources, so with one model zoo finds nothing, and spatial only missing teeth")
    if failed:
        complain(f"{failed} cases failed and are in no row; run the same command again to retry them")
        raise Exit(1)
