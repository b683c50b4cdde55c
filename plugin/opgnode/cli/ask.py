"""`opgnode ask`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from opgnode.cli import options
from opgnode.cli.terminal import complain, out, plain, say
from opgnode.errors import ImageError, OperatorError

if TYPE_CHECKING:
    from opgnode.pipeline.questions.answer import Answer
    from opgnode_reporting.wording import Wording


def ask(
    file: Annotated[Path, Argument(help="A DICOM file, a picture or a zip.")],
    question: Annotated[str, Argument(help="Open, multiple-choice, or a request for a report.")],
    option: Annotated[list[str] | None, Option(help="A choice. Repeatable.")] = None,
    tools: Annotated[bool, Option(help="Without them, the model sees only the image.")] = True,
    vlm_url: options.VlmUrl = None,
    vlm_model: options.VlmModel = None,
    cache: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the experts' evidence here for the next question.")
    ] = None,
    language: options.Language = None,
    notation: options.Notation = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    plain_http: options.PlainHttp = None,
    weights: options.Weights = None,
    model_paths: options.Models = None,
    force: options.Force = False,
    flip: options.Flip = False,
    turn: options.Turn = 0,
    config: options.Config = None,
) -> None:
    """Answer a question about one radiograph."""
    from opgnode.pipeline.questions.answer import NOT_UNDERSTOOD
    from opgnode.pipeline.questions.question import Question
    from opgnode.pipeline.run import Pipeline
    from opgnode.pipeline.vlm.ask import CALLS_TO_ANSWER
    from opgnode.pipeline.vlm.client import Budget, ModelError

    settings = options.settings_from(
        config,
        language=language,
        notation=notation,
        weights=weights,
        models=options.models(model_paths),
        vlm=options.vlm(vlm_url, vlm_model),
        plain_http_hosts=plain_http or None,
    )
    steps = options.orientation_steps(flip, turn)
    asked = Question.parse(question, option or ())
    if not tools and not settings.vlm.models:
        raise OperatorError("--no-tools needs a model; give --vlm-url and --vlm-model")
    options.mention_unused_gpu(settings)
    pipeline = Pipeline(settings, cache_dir=cache)
    try:
        radiograph = pipeline.open(file, force=force, steps=steps)
        evidence = pipeline.detect(radiograph, force=force) if tools else None
    except ImageError as error:
        raise ImageError(f"{file}: {error}") from error
    budget = Budget(CALLS_TO_ANSWER, settings.vlm.time_s)
    try:
        answer = pipeline.ask(asked, radiograph, evidence, budget)
    except ModelError as error:
        complain(f"The model failed: {error}.")
        raise Exit(1) from error
    if answer is None:
        hint = settings.wording.say("For a model, give --vlm-url and --vlm-model.")
        complain(f"{settings.wording.say(NOT_UNDERSTOOD)} {hint}")
        raise Exit(1)
    if as_json:
        shown = asdict(answer)
        print(json.dumps(shown | {"tokens": budget.tokens}, indent=1))
    else:
        _print_answer(answer, settings.wording)


def _print_answer(answer: "Answer", wording: "Wording") -> None:
    from opgnode_reporting.report import UNREVIEWED

    for line in answer.text.splitlines():
        say(line)
    notes = [answer.understood_as(wording), *answer.notes, wording.say(UNREVIEWED)]
    out.print("\n" + plain(" ".join(filter(None, notes))), style="yellow", soft_wrap=False)
