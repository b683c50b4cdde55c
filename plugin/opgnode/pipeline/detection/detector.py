"""The detect step: from a radiograph to the packs' evidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from opgnode.pipeline.detection.screening import screen
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.image.blanking import without_text
from opgnode.pipeline.image.measures import measure_pixels
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode_models import Detection, ExpertName
from opgnode_models.detection import is_number
from opgnode_models.geometry.boxes import box_iou
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.packs.lettering import Lettering
from opgnode_models.packs.pack import Pack
from opgnode_models.packs.panoramic_check import PanoramicCheck
from opgnode_reporting.report import Algorithm

_SAME_TOOTH_IOU = 0.5


@dataclass(frozen=True, kw_only=True)
class Detector:
    """Checks a radiograph, and runs a list of packs on it. It keeps nothing of any image.

    `loading.load_detector` builds one from a site's settings.
    """

    check: PanoramicCheck
    lettering: Lettering
    packs: Sequence[Pack]
    find_teeth: Callable[[PreparedImage], list[Detection]]
    """Outlines the teeth, whichever pack numbers them and whatever is switched off."""
    algorithm: Algorithm
    switched_off: frozenset[ExpertName]
    limits: tuple[str, ...]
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
        padding = None if withheld else screening.padding
        detections = [] if withheld else self.detect_pixels(screening.centred, declares_text=radiograph.declares_text)
        outcome = (
            "No findings are given." if withheld else "It was read at an operator's request: trust no side or number."
        )
        return Evidence(
            source=radiograph.source,
            frame=radiograph.frame,
            algorithm=self.algorithm,
            detections=tuple(padding.take_from(detections, image.pixels) if padding else detections),
            labels=frozenset(self.labels),
            switched_off=self.switched_off,
            limits=self.limits,
            millimetres=self.millimetres and radiograph.frame is None,
            age_years=radiograph.age_years,
            pixel_measures=measure_pixels(radiograph.film),
            warnings=(f"{screening.doubt} {outcome}",) if screening.doubt else (),
            withheld=withheld,
            sides=screening.sides,
            cut_side=padding.side if padding else None,
        )

    def detect_pixels(self, image: PreparedImage, *, declares_text: bool = False) -> list[Detection]:
        """Return what the packs see in an image that is known to be a panoramic in the standard view.

        A remote pack gets the image with its text blanked.
        """
        is_sent = any(pack.remote for pack in self.packs)
        blanked = PreparedImage(without_text(image.pixels, declared=declares_text)) if is_sent else image
        detections = []
        for pack in self.packs:
            detections += pack.detect(blanked if pack.remote else image)
        if any(map(_is_boxed_tooth, detections)):
            teeth = self.find_teeth(image)
            return [_with_outline(one, teeth) if _is_boxed_tooth(one) else one for one in detections]
        return detections


def _is_boxed_tooth(detection: Detection) -> bool:
    return is_number(detection.label) and not detection.outlined


def _with_outline(tooth: Detection, outlined_teeth: Sequence[Detection]) -> Detection:
    """Give a tooth that is only a box the outline of the same tooth among `outlined_teeth`, if it is there."""
    overlaps = box_iou([tooth.box_px], [one.box_px for one in outlined_teeth])[0]
    if overlaps.max(initial=0) < _SAME_TOOTH_IOU:
        return tooth
    return replace(tooth, mask_px=outlined_teeth[overlaps.argmax()].mask_px)
