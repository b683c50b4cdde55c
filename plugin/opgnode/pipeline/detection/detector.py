"""The detect step: from a radiograph to the experts' evidence.

What runs the networks is slow to import, so it is imported only once a Detector is built.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from opgnode.config.settings import ExpertSettings
from opgnode.pipeline.detection.framing import padding_for
from opgnode.pipeline.detection.plausibility import Verdict, check_plausibility, check_shape, doubtful
from opgnode.pipeline.detection.sides import MIRRORED, Markers, check_markers
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.image.blanking import without_text
from opgnode.pipeline.image.measures import measure_pixels
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode.version import __version__
from opgnode_dicom.admission import PRODUCER
from opgnode_models import Detection, ExpertName, Grey, Weights, WeightsError, open_weights
from opgnode_models.detection import LABELS, labels_of
from opgnode_models.weights import Precision
from opgnode_reporting.report import Algorithm

if TYPE_CHECKING:
    from opgnode_models.inference.passes import Inference
    from opgnode_models.networks.runtimes import Networks

NetworksOf = Callable[[Weights], "Networks"]
"""Gives the networks of these weights, which run somewhere else."""

_EXPERTS_BEHIND_DISTANCES = {ExpertName.NUMBERING, ExpertName.JAW}
"""Distances are measured between their outlines, so the weights' card vouches for them only while both are its own."""


def checked_weights(folder: Path | None) -> Weights:
    """Open a weights folder, by default the bundled one, and check that it can serve a node. Raises WeightsError."""
    weights = open_weights(folder)
    absent = [label for label in LABELS[ExpertName.JAW] if label not in weights.classes.maps]
    if absent:
        raise WeightsError(f"{folder}: no map for {', '.join(absent)}, by which a panoramic is told from other images")
    return weights


class Detector:
    """The loaded networks and a site's experts. It keeps nothing of any image."""

    def __init__(
        self,
        folder: Path | None,
        experts: Mapping[ExpertName, ExpertSettings],
        device: str = "cpu",
        floor: float | None = None,
        precision: Precision = "int8",
        networks_of: NetworksOf | None = None,
    ) -> None:
        """Candidates are kept down to `floor`, by default half their threshold. Raises ModelsError."""
        from opgnode.pipeline.detection.site_experts import load_site_expert
        from opgnode_models.networks.runtimes import load_networks

        self._weights = checked_weights(folder)
        self._floor = floor
        self._thresholds = {name: settings.threshold for name, settings in experts.items()}
        self._switched_off = frozenset(name for name, settings in experts.items() if not settings.enabled)
        self._site_experts = {
            name: load_site_expert(name, settings, device, floor)
            for name, settings in experts.items()
            if settings.enabled and settings.replaced
        }
        not_bundled = self._switched_off | self._site_experts.keys()
        self._bundled_experts = [name for name in ExpertName if name not in not_bundled]
        self.networks = networks_of(self._weights) if networks_of else load_networks(self._weights, device, precision)

    @property
    def device(self) -> str:
        """Where the networks run: `cpu`, `cuda` or `cuda:N`."""
        return self.networks.device

    @property
    def labels(self) -> list[str]:
        """Every label that the experts can answer."""
        return self._bundled_labels + self.replaced_labels

    @property
    def replaced_labels(self) -> list[str]:
        """The labels that come from a checkpoint or a hosted model, and not from the bundled kind of expert."""
        return [label for expert in self._site_experts.values() for label in expert.labels]

    def infer(self, radiographs: Sequence[Radiograph]) -> list["Inference"]:
        """Run the networks on a batch. Pass each result to `detect` with its radiograph. Raises DeviceError."""
        inferences = self.infer_pixels([radiograph.film for radiograph in radiographs])
        return [
            replace(inference, image_id=_image_id(radiograph))
            for inference, radiograph in zip(inferences, radiographs, strict=True)
        ]

    def detect(self, radiograph: Radiograph, *, force: bool = False, inference: "Inference | None" = None) -> Evidence:
        """Collect the experts' evidence, in pixels of `radiograph.film`. Without `inference`, run the networks first.

        Raises UnsuitableImage unless the pixels show a panoramic or `force` is set. A checkpoint or a hosted model
        sees only what passed that check.
        """
        image = radiograph.film
        if not force:
            check_shape(image)
        if inference is None:
            (inference,) = self.infer([radiograph])
        if inference.image_id != _image_id(radiograph):
            raise ValueError("the inference was made from another radiograph")
        padding = padding_for(image, _landmarks(inference))
        framed = padding.add_to(image) if padding else image
        if padding:
            (inference,) = self.infer_pixels([framed])
        landmarks = _landmarks(inference)
        verdict = check_plausibility(framed, landmarks, self._find_landmarks, force=force, is_cut=padding is not None)
        markers = Markers.ABSENT if verdict.warnings else check_markers(radiograph)
        if markers is Markers.CONTRADICT:
            verdict = doubtful(MIRRORED, force)
        detections = self._run_bundled_experts(inference)
        if not verdict.withheld:
            detections += self._run_site_experts(framed, inference, declares_text=radiograph.declares_text)
        if padding:
            detections = padding.take_from(detections, image)
        sides = "marker" if markers is Markers.AGREE else radiograph.sides
        evidence = self._evidence(radiograph, detections, verdict)
        return evidence.model_copy(
            update={"sides": sides, "cut_side": padding.side if padding and not verdict.withheld else None}
        )

    def infer_pixels(self, images: Sequence[Grey]) -> list["Inference"]:
        """Run the networks on bare images in the standard view. Close-ups are skipped if no expert needs them."""
        from opgnode_models.inference.passes import infer

        with_states = any(label in self._weights.classes.states for label in self._bundled_labels)
        return infer(self.networks, images, with_states=with_states)

    def detect_pixels(self, image: Grey, inference: "Inference | None" = None) -> list[Detection]:
        """What the experts see in an image that is known to be a panoramic in the standard view. Nothing is checked."""
        if inference is None:
            (inference,) = self.infer_pixels([image])
        return self._run_bundled_experts(inference) + self._run_site_experts(image, inference)

    @property
    def _bundled_labels(self) -> list[str]:
        answered = self._weights.classes.answered
        wanted = [label for name in self._bundled_experts for label in labels_of(name)]
        return [label for label in wanted if label in answered]

    def _run_bundled_experts(self, inference: "Inference") -> list[Detection]:
        from opgnode_models.experts.bundled import run_expert

        detections = []
        for name in self._bundled_experts:
            threshold = self._thresholds.get(name)
            detections += run_expert(name, inference, self._weights.classes, threshold=threshold, floor=self._floor)
        return detections

    def _run_site_experts(self, image: Grey, inference: "Inference", *, declares_text: bool = False) -> list[Detection]:
        """A hosted model gets the image with its text blanked."""
        experts = self._site_experts.values()
        blanked = without_text(image, declared=declares_text) if any(expert.hosted for expert in experts) else image
        detections = []
        for expert in experts:
            detections += expert.detect(blanked if expert.hosted else image, inference)
        return detections

    def _find_landmarks(self, image: Grey) -> list[Detection]:
        from opgnode_models.inference.passes import infer

        (inference,) = infer(self.networks, [image], with_states=False)
        return _landmarks(inference)

    def _evidence(self, radiograph: Radiograph, detections: Sequence[Detection], verdict: Verdict) -> Evidence:
        card = self._weights.card
        algorithm = Algorithm(
            name=PRODUCER,
            version=__version__,
            weights=card.name,
            weights_sha256=self._weights.sha256,
            terms=card.terms,
            replaced={name: expert.identity for name, expert in self._site_experts.items()},
        )
        caveats = [expert.caveat for expert in self._site_experts.values()]
        has_own_outlines = _EXPERTS_BEHIND_DISTANCES.isdisjoint(self._site_experts)
        return Evidence(
            source=radiograph.source,
            frame=radiograph.frame,
            algorithm=algorithm,
            detections=tuple(detections),
            labels=frozenset(self.labels),
            switched_off=self._switched_off,
            limits=(*card.limits, *caveats),
            millimetres=card.millimetres and has_own_outlines and radiograph.frame is None,
            age_years=radiograph.age_years,
            pixel_measures=measure_pixels(radiograph.film),
            warnings=verdict.warnings,
            withheld=verdict.withheld,
        )


def _landmarks(inference: "Inference") -> list[Detection]:
    """Teeth, sinuses and canals. A site's thresholds and switches must not change which images count as panoramics."""
    from opgnode_models.experts.bundled import jaw_landmarks, uncalibrated_teeth

    return uncalibrated_teeth(inference) + jaw_landmarks(inference)


def _image_id(radiograph: Radiograph) -> str:
    return f"{radiograph.source.sop_instance_uid}/{radiograph.source.sha256}"
