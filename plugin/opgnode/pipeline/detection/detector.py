"""The detect step: from a radiograph to the packs' evidence."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import shapely

from opgnode.pipeline.detection.calibration import calibrated
from opgnode.pipeline.detection.combining import SAME_TOOTH_IOU, merged, within
from opgnode.pipeline.detection.screening import screen
from opgnode.pipeline.detection.site_models import SiteModel
from opgnode.pipeline.evidence import Evidence, Watched
from opgnode.pipeline.image.blanking import without_text
from opgnode.pipeline.image.measures import measure_pixels
from opgnode.pipeline.image.metal import measure_metal
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode_models import Detection, ExpertName, Grey
from opgnode_models.detection import is_number
from opgnode_models.geometry.boxes import box_iou
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.packs.lettering import Lettering
from opgnode_models.packs.pack import Pack
from opgnode_models.packs.panoramic_check import PanoramicCheck
from opgnode_models.weights import Card
from opgnode_reporting import causes
from opgnode_reporting.reasons import Reason
from opgnode_reporting.report import Algorithm, ModelRecord

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Detector:
    """Checks a radiograph, and runs a list of packs on it. It keeps nothing of any image.

    `loading.load_detector` builds one from a site's settings.
    """

    check: PanoramicCheck
    lettering: Lettering
    packs: Sequence[Pack]
    site_models: Sequence[SiteModel] = ()
    """Their packs are among `packs`, unless they are only watched."""
    find_teeth: Callable[[PreparedImage], list[Detection]]
    """Outlines the teeth, whichever pack numbers them and whatever is switched off."""
    algorithm: Algorithm
    switched_off: frozenset[ExpertName]
    limits: tuple[Reason, ...]
    millimetres: bool
    """Whether the packs' outlines are good enough to state distances in millimetres."""

    @property
    def device(self) -> str:
        """Where the networks run: `cpu`, `cuda` or `cuda:N`."""
        return self.check.networks.device

    @property
    def labels(self) -> list[str]:
        """Every class that the packs detect."""
        return list(dict.fromkeys(label for pack in self.packs for label in pack.labels))

    def prepare(self, radiographs: Sequence[Radiograph]) -> list[PreparedImage]:
        """Run the networks on a batch. Pass each result to `detect` with its radiograph. Raises DeviceError."""
        images = [PreparedImage(radiograph.film) for radiograph in radiographs]
        self.check.prepare(images)
        for pack in self.packs:
            pack.prepare(images)
        return images

    def detect(self, radiograph: Radiograph, *, force: bool = False, prepared: PreparedImage | None = None) -> Evidence:
        """Collect the packs' evidence, in pixels of `radiograph.film`. No pack detects in an image that is withheld.

        Raises UnsuitableImage unless the pixels show a panoramic or `force` is set.
        """
        image = prepared or PreparedImage(radiograph.film)
        if image.pixels is not radiograph.film:
            raise ValueError("the image was prepared from another radiograph")
        screening = screen(radiograph, image, self.check, self.lettering, force=force)
        withheld = screening.doubt is not None and not force
        padding = None if withheld else screening.verdict.padding
        centred = screening.verdict.centred
        field = screening.verdict.exposed_field

        def uncentred(detections: list[Detection]) -> list[Detection]:
            return padding.take_from(detections, image.pixels) if padding else detections

        detections = [] if withheld else uncentred(self.detect_pixels(centred, declares_text=radiograph.declares_text))
        watched = {
            model.name: Watched(model=_detecting(model.pack), detections=field.inside(uncentred(found), image.pixels))
            for model, found in (() if withheld else self._watch(centred))
        }
        outcome = causes.NO_FINDINGS() if withheld else causes.FORCED()
        evidence = Evidence(
            source=radiograph.source,
            frame=radiograph.frame,
            algorithm=self.algorithm,
            models=self._records(withheld=withheld),
            detections=tuple(field.inside(detections, image.pixels)),
            labels=frozenset(self.labels),
            switched_off=self.switched_off,
            limits=self.limits,
            millimetres=self.millimetres and radiograph.frame is None,
            age_years=radiograph.age_years,
            pixel_measures=measure_pixels(radiograph.film, field) | {"metal": self._metal(radiograph.film, detections)},
            warnings=(screening.doubt, outcome) if screening.doubt else (),
            withheld=withheld,
            sides=screening.sides,
            cut_side=padding.side if padding else field.cut_side,
            exposed_field=field,
            watched=watched,
        )
        for model in self.site_models:
            if model.fits:
                evidence = calibrated(evidence, model.name, model.fits)
        return evidence

    def detect_pixels(self, image: PreparedImage, *, declares_text: bool = False) -> list[Detection]:
        """Return what the packs see in an image that is known to be a panoramic in the standard view.

        A remote pack gets the image with its text blanked.
        """
        is_sent = any(pack.remote for pack in self.packs)
        blanked = PreparedImage(without_text(image.pixels, declared=declares_text)) if is_sent else image
        detections: list[Detection] = []
        for pack in self.packs:
            detections = merged(detections, self._run(pack, blanked if pack.remote else image))
        return self._with_outlines(detections, image)

    def _run(self, pack: Pack, image: PreparedImage) -> list[Detection]:
        found = within(pack.labels, pack.detect(image))
        name = next((model.name for model in self.site_models if model.pack is pack), None)
        return [replace(one, model=name) for one in found] if name else found

    def _watch(self, image: PreparedImage) -> Iterator[tuple[SiteModel, list[Detection]]]:
        """Yield what each watched model sees. One that fails is logged, and holds up no reading."""
        for model in self.site_models:
            if model.use == "watch":
                try:
                    yield model, self._with_outlines(self._run(model.pack, image), image)
                except Exception:
                    _log.warning("watched model failed", exc_info=True, extra={"peer": model.name})

    def _with_outlines(self, detections: list[Detection], image: PreparedImage) -> list[Detection]:
        if any(map(_is_boxed_tooth, detections)):
            teeth = self.find_teeth(image)
            return [_with_outline(one, teeth) if _is_boxed_tooth(one) else one for one in detections]
        return detections

    def _metal(self, film: Grey, detections: Sequence[Detection]) -> float:
        """Measure the metal at the ears, leaving out teeth and lettering."""
        teeth = [shapely.box(*one.box_px) for one in detections if one.expert is ExpertName.NUMBERING]
        return measure_metal(film, lambda at: shapely.contains_xy(teeth, *at).any() or self.lettering.is_at(film, at))

    def _records(self, *, withheld: bool) -> tuple[ModelRecord, ...]:
        """Return what a report says of each pack that has taken part."""
        checks = [_record(self.check, role="check"), _record(self.lettering, role="lettering")]
        return tuple(checks) if withheld else (*checks, *map(_detecting, self.packs))


def card_sentence(card: Card, text: str) -> Reason:
    """Return one of a card's sentences, with its translations."""
    translations = {language: texts[text] for language, texts in card.translations.items() if text in texts}
    return Reason.verbatim(text, **translations)


def _record(pack: Pack | PanoramicCheck | Lettering, **facts: Any) -> ModelRecord:
    terms = card_sentence(pack.card, pack.card.terms) if pack.card.terms else None
    return ModelRecord(name=pack.card.name, sha256=pack.sha256, terms_reason=terms, **facts)


def _detecting(pack: Pack) -> ModelRecord:
    return _record(pack, classes=pack.labels, hosted=pack.remote)


def _is_boxed_tooth(detection: Detection) -> bool:
    return is_number(detection.label) and not detection.outlined


def _with_outline(tooth: Detection, outlined_teeth: Sequence[Detection]) -> Detection:
    """Give a tooth that is only a box the outline of the same tooth among `outlined_teeth`, if it is there."""
    overlaps = box_iou([tooth.box_px], [one.box_px for one in outlined_teeth])[0]
    if overlaps.max(initial=0) < SAME_TOOTH_IOU:
        return tooth
    return replace(tooth, mask_px=outlined_teeth[overlaps.argmax()].mask_px)
