"""The steps of a reading, in their order. Every command, the Python API and the node's workers go through here."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydicom import Dataset

from opgnode.config.exposure import check_models
from opgnode.config.settings import Settings, Site
from opgnode.faults import translated_errors
from opgnode.pipeline.cache import EvidenceCache
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.grounding import ground
from opgnode.pipeline.image.radiograph import Radiograph, open_radiograph
from opgnode.pipeline.results import ResultInputs, Timer, write_results
from opgnode_reporting import Report
from opgnode_reporting.fhir import PatientKey
from opgnode_reporting.view import OrientationStep

if TYPE_CHECKING:
    from opgnode.pipeline.detection.detector import Detector
    from opgnode.pipeline.questions.answer import Answer
    from opgnode.pipeline.questions.question import Question
    from opgnode.pipeline.vlm.client import Budget, Model
    from opgnode_models.inference.passes import PreparedImage
    from opgnode_models.networks.runtimes import NetworksOf
    from opgnode_models.packs.formats import LoadedDetector


@dataclass(frozen=True)
class Reading:
    """A radiograph, what the experts saw in it, and the report that follows from that."""

    radiograph: Radiograph
    evidence: Evidence
    report: Report

    def result_inputs(
        self, patient: PatientKey | None, wanted: Collection[str] = (), *, deflate_seg: bool = False
    ) -> ResultInputs:
        """Return what the results of a first revision are made from."""
        return ResultInputs(self.report, self.radiograph.header, self.radiograph, patient, wanted, deflate_seg)


class Pipeline:
    """Reads radiographs under one set of settings. It keeps the loaded networks, and nothing of any image.

    `read` takes the steps in one go. A node's workers call them one by one, and commit between them. Every step raises
    the errors of `opgnode.errors`.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        cache_dir: Path | None = None,
        confidence_floor: float | None = None,
        timer: Timer = nullcontext,
        networks_of: "NetworksOf | None" = None,
        opened: "Mapping[str, LoadedDetector] | None" = None,
        watching: bool = False,
    ) -> None:
        """Check the settings, and load nothing yet. With `cache_dir`, evidence is kept there and reused.

        `timer` is entered around each step, with its name. Candidates are kept down to `confidence_floor`, by default
        half their threshold. With `networks_of`, the networks come from there. `opened` has those of the settings'
        models that are no files. Watched models run only with `watching`, since only a node keeps what they see.
        """
        check_models(settings)
        self.settings = settings
        self._confidence_floor = confidence_floor
        self._timer = timer
        self._networks_of = networks_of
        self._opened = opened
        self._models = {name: model for name, model in settings.models.items() if watching or model.use != "watch"}
        with translated_errors():
            self._cache = EvidenceCache(settings, cache_dir) if cache_dir else None

    @cached_property
    def detector(self) -> "Detector":
        """The packs, which are loaded on first use."""
        from opgnode.pipeline.detection.loading import load_detector  # what runs a network is slow to import

        settings = self.settings
        with translated_errors():
            return load_detector(
                settings.weights,
                settings.experts,
                models=self._models,
                opened=self._opened,
                device=settings.device,
                precision=settings.precision,
                floor=self._confidence_floor,
                networks_of=self._networks_of,
            )

    def warm_up(self) -> str:
        """Load the networks now rather than for the first image, and return the device that they run on."""
        return self.detector.device

    def read(self, source: Path | Dataset, *, force: bool = False, steps: Sequence[OrientationStep] = ()) -> Reading:
        """Open, detect and report. With `force`, even what seems to be no sound panoramic is read."""
        radiograph = self.open(source, force=force, steps=steps)
        evidence = self.detect(radiograph, force=force)
        report = self.report(evidence, lambda: radiograph)
        return Reading(radiograph, evidence, report)

    def open(self, source: Path | Dataset, *, force: bool = False, steps: Sequence[OrientationStep] = ()) -> Radiograph:
        """Step 1: admit and decode an image, and settle its orientation. `steps` flip and turn it."""
        with self._timer("decode"):
            return open_radiograph(source, self.settings.limits, force=force, steps=steps)

    def prepare(self, radiographs: Sequence[Radiograph]) -> list["PreparedImage"]:
        """Run the networks on a batch, which is quicker on a GPU. Pass each result on to `detect`."""
        with self._timer("network"), translated_errors():
            return self.detector.prepare(radiographs)

    def detect(
        self, radiograph: Radiograph, *, force: bool = False, prepared: "PreparedImage | None" = None
    ) -> Evidence:
        """Step 2: collect the packs' evidence. Raises UnsuitableImage unless the pixels show a panoramic."""
        cached = self._cache.load(radiograph, force=force) if self._cache else None
        if cached:
            return cached
        with self._timer("network"), translated_errors():
            evidence = self.detector.detect(radiograph, force=force, prepared=prepared)
        if self._cache:
            self._cache.save(radiograph, evidence, force=force)
        return evidence

    def report(
        self,
        evidence: Evidence,
        load_radiograph: Callable[[], Radiograph],
        *,
        created: datetime | None = None,
        revision: int = 1,
        site: Site | None = None,
    ) -> Report:
        """Step 3: bind the evidence to teeth, and then hear the language models, if any are set.

        Only those need the pixels, so `load_radiograph` is not called without them. `site` gives the language.
        """
        with self._timer("grounding"):
            report = ground(evidence, created or self._now(), revision=revision)
        if self.settings.vlm.models:
            from opgnode.pipeline.vlm.second_opinion import consult  # the OpenAI SDK is slow to import

            report = consult(report, load_radiograph(), evidence, self.settings.vlm)
        return report.worded((site or self.settings).wording)

    def write(self, folder: Path, inputs: ResultInputs) -> None:
        """Step 4: write the report, and every rendering of it that is wanted, into `folder`."""
        with translated_errors():
            write_results(folder, inputs, self._timer)

    def ask(
        self,
        question: "Question",
        radiograph: Radiograph,
        evidence: Evidence | None,
        budget: "Budget",
        *,
        report: Report | None = None,
    ) -> "Answer | None":
        """Answer with the lead language model, if one is set, and else from the report. None if it is not understood.

        Without `evidence`, the model sees only the image. Raises ModelError if it fails and the report has no answer.
        `report` is that of a whole reading, with the models' votes. Without it, the detectors' report is used.
        """
        from opgnode.pipeline.vlm.ask import without_tools
        from opgnode.pipeline.vlm.client import ModelError
        from opgnode.pipeline.vlm.second_opinion import models_of

        model = next(iter(models_of(self.settings.vlm)), None)
        if evidence is None:
            return without_tools(question, radiograph, model, budget) if model else None
        if model is None:
            return self.answer(question, evidence, report=report)
        try:
            return self.ask_model(question, radiograph, evidence, model, budget, report=report)
        except ModelError as error:
            answer = self.answer(question, evidence, report=report)
            if answer is None:
                raise
            return answer.without_model(error, self.settings.wording)

    def answer(self, question: "Question", evidence: Evidence, *, report: Report | None = None) -> "Answer | None":
        """Answer a question from the report alone. None if it names nothing that a report has."""
        from opgnode.pipeline.questions.answer import look_up

        return look_up(question, (report or ground(evidence, self._now())).worded(self.settings.wording))

    def ask_model(
        self,
        question: "Question",
        radiograph: Radiograph,
        evidence: Evidence,
        model: "Model",
        budget: "Budget",
        *,
        report: Report | None = None,
    ) -> "Answer":
        """Let a model interpret a question, or else answer it from the experts that it chooses. Raises ModelError.

        Its answer is checked against the findings of all the experts.
        """
        from opgnode.pipeline.questions.answer import withheld_answer
        from opgnode.pipeline.vlm import ask
        from opgnode.pipeline.vlm.toolbox import Toolbox

        report = (report or ground(evidence, self._now())).worded(self.settings.wording)
        if report.withheld:
            return withheld_answer(report)
        if answer := ask.interpreted(question, report, model, budget):
            return answer
        chosen = evidence.of_experts(ask.choose_experts(question, model, budget))
        toolbox = Toolbox(radiograph, ground(chosen, self._now()), chosen.experts)
        return ask.with_tools(question, toolbox, report, model, budget)

    def _now(self) -> datetime:
        return datetime.now(self.settings.time_zone).replace(microsecond=0)
