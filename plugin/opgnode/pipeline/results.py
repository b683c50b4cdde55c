"""Every rendering of a report. A new kind of result is one more row of `RENDERINGS`.

highdicom is imported only where an object is written, since many a process that comes here writes none.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from PIL.Image import Image
from pydantic import ValidationError
from pydicom import Dataset
from pydicom.uid import generate_uid

from opgnode.config.settings import Site
from opgnode.pipeline.image.radiograph import Radiograph
from opgnode_dicom.admission import PRODUCER
from opgnode_dicom.errors import Unreadable
from opgnode_dicom.files import read_header
from opgnode_reporting import Report
from opgnode_reporting.dicom.header import Uids, text_of
from opgnode_reporting.dicom.profiles import DEFAULT_PROFILE, PROFILES, Profile, ProfileName
from opgnode_reporting.fhir import PatientKey, build_bundle
from opgnode_reporting.hl7 import build_message
from opgnode_reporting.overlay import draw_overlay
from opgnode_reporting.overlay.png import write_png
from opgnode_reporting.paper import Letterhead

REPORT_FILE = "report.json"
PDF_FILE = "report.pdf"
USUAL_KINDS = ("sr", "seg", "overlay", "picture", "fhir", "json")

Timer = Callable[[str], AbstractContextManager[object]]
"""Is entered around a step, with that step's name."""


@dataclass(frozen=True)
class ResultInputs:
    """All that the results of one revision are made from."""

    report: Report
    header: Dataset
    radiograph: Radiograph | None
    """None where no pixels are left."""
    patient: PatientKey | None
    wanted: Collection[str] = ()
    """The optional kinds to write as well."""
    deflate_seg: bool = False
    """A deflated SEG takes a hundredth of the space, or less."""
    for_pacs: bool = False
    """False where the results stay files, which programs read with highdicom."""
    letterhead: Letterhead = field(default_factory=Letterhead)
    earlier_outputs: Sequence[Path] = ()
    """The folders of the earlier revisions, oldest first."""
    usual: Collection[str] = USUAL_KINDS
    """The kinds to write whether or not they are wanted."""

    @cached_property
    def overlay(self) -> Image | None:
        """The marked radiograph, if there are pixels."""
        return draw_overlay(self.report, self.radiograph.pixels) if self.radiograph else None


@dataclass(frozen=True)
class Rendering:
    """One kind of result."""

    file: str
    step: str
    """Its name in timings."""
    write: Callable[[ResultInputs, Path], object]
    needs_pixels: bool = False
    has_paper: bool = False
    """It holds the PDF, which shows the radiograph if there still is one."""
    names_chart: bool = False
    """It gives the ID of the patient's chart, which a person may still correct, and not just the image's."""

    @property
    def shows_pixels(self) -> bool:
        """Whether it has the radiograph in it, where there still is one."""
        return self.needs_pixels or self.has_paper


def write_results(folder: Path, inputs: ResultInputs, timer: Timer = nullcontext) -> None:
    """Write each rendering that is usual or wanted, and can be made, under new UIDs.

    Compressing the overlay's PNG needs no interpreter, so that happens beside the rest.
    """
    picture = RENDERINGS["picture"]
    asked = [rendering for kind, rendering in RENDERINGS.items() if kind in (*inputs.usual, *inputs.wanted)]
    possible = [rendering for rendering in asked if inputs.radiograph or not rendering.needs_pixels]
    with ThreadPoolExecutor(1) as beside:
        with timer(picture.step):
            is_drawn = picture in possible and inputs.overlay is not None
        compression = beside.submit(picture.write, inputs, folder / picture.file) if is_drawn else None
        for rendering in possible:
            if rendering is not picture:
                with timer(rendering.step):
                    rendering.write(inputs, folder / rendering.file)
        if compression:
            compression.result()


def pdf_of(report: Report, header: Dataset, radiograph: Radiograph | None, letterhead: Letterhead) -> bytes:
    """The report as a PDF file, with the marked radiograph if there is one."""
    from opgnode_reporting.paper.report import build_pdf  # slow to import, and seldom wanted

    return build_pdf(report, header, radiograph.pixels if radiograph else None, letterhead)


def under_chart_id(header: Dataset, patient: PatientKey | None) -> Dataset:
    """The header that paper shows. Where a person has said that the image's ID is wrong, it has the right one."""
    if patient is None or patient.value == text_of(header, "PatientID"):
        return header
    corrected = deepcopy(header)
    corrected.PatientID = patient.value
    corrected.IssuerOfPatientID = patient.issuer
    return corrected


def letterhead_of(site: Site) -> Letterhead:
    """What heads a site's paper: its letterhead, or else its name."""
    name = (site.organisation,) if site.organisation else ()
    return Letterhead(site.letterhead or name, site.logo_file)


def new_uids() -> Uids:
    """Random UIDs for one result, which is a series of its own."""
    return Uids(generate_uid(prefix=None), generate_uid(prefix=None))


def reports_in(outputs: Iterable[Path]) -> list[Report]:
    """Return the report in each of these folders of results that still has one.

    A lost one must hold up neither a signed report nor a withdrawal.
    """
    reports = []
    for output in outputs:
        with suppress(FileNotFoundError, ValidationError):
            reports.append(Report.model_validate_json((output / REPORT_FILE).read_bytes()))
    return reports


def kinds_in_profile(objects: Iterable[str], profile: ProfileName) -> tuple[str, ...]:
    """Return the keys of `RENDERINGS` for a destination's objects. Each profile has an SR and a SEG of its own."""
    return tuple(f"{kind}-{profile}" if f"{kind}-{profile}" in RENDERINGS else kind for kind in objects)


def _write_sr(profile: Profile, inputs: ResultInputs, path: Path) -> None:
    from opgnode_reporting.dicom.sr import build_sr

    predecessor = _previous_sr(inputs, path.name)
    _save(build_sr(inputs.report, inputs.header, new_uids(), profile=profile, predecessor=predecessor), path)


def _previous_sr(inputs: ResultInputs, file: str) -> Dataset | None:
    """Return the header of the latest earlier SR in this profile. A lost one must not hold up a signed report."""
    for output in reversed(inputs.earlier_outputs):
        with suppress(Unreadable, FileNotFoundError):
            header = read_header(output / file)
            if "SeriesInstanceUID" in header:
                return header
    return None


def _write_seg(profile: Profile, inputs: ResultInputs, path: Path) -> None:
    from opgnode_reporting.dicom.seg import write_seg

    if not inputs.for_pacs:
        profile = replace(profile, seg_measures_without_spacing=False)
    write_seg(path, inputs.report, inputs.header, new_uids(), profile, deflate=inputs.deflate_seg)


def _write_json(inputs: ResultInputs, path: Path) -> None:
    path.write_text(inputs.report.model_dump_json(), "utf-8")


def _write_overlay(inputs: ResultInputs, path: Path) -> None:
    from opgnode_reporting.dicom.capture import write_capture

    assert inputs.overlay
    write_capture(path, inputs.report, inputs.header, new_uids(), inputs.overlay)


def _write_picture(inputs: ResultInputs, path: Path) -> None:
    """Write the overlay as a PNG, which is marked so that it is never read as a radiograph."""
    assert inputs.overlay
    write_png(path, inputs.overlay, PRODUCER)


def _write_bundle(inputs: ResultInputs, path: Path) -> None:
    """Write the FHIR bundle. A draft goes without its PDF, which an EHR would file as if it were final."""
    pdf = _paper_beside(inputs, path) if inputs.report.review and "fhir" in inputs.wanted else None
    bundle = build_bundle(inputs.report, inputs.header, inputs.patient, reports_in(inputs.earlier_outputs), pdf)
    path.write_text(bundle, "utf-8")


def _write_presentation_state(inputs: ResultInputs, path: Path) -> None:
    from opgnode_reporting.dicom.presentation import build_presentation

    assert inputs.radiograph
    _save(build_presentation(inputs.report, inputs.header, new_uids(), inputs.radiograph.grey_scale), path)


def _paper_beside(inputs: ResultInputs, path: Path) -> bytes:
    """Return the PDF beside `path`, after writing it if need be. Every rendering that holds it holds the same."""
    paper = path.with_name(PDF_FILE)
    if not paper.exists():
        header = under_chart_id(inputs.header, inputs.patient)
        paper.write_bytes(pdf_of(inputs.report, header, inputs.radiograph, inputs.letterhead))
    return paper.read_bytes()


def _write_document(inputs: ResultInputs, path: Path) -> None:
    from opgnode_reporting.dicom.document import build_document

    _save(build_document(inputs.report, inputs.header, new_uids(), _paper_beside(inputs, path)), path)


def _write_message(inputs: ResultInputs, path: Path) -> None:
    path.write_bytes(build_message(inputs.report, inputs.header, inputs.patient, _paper_beside(inputs, path)).encode())


def _save(dataset: Dataset, path: Path) -> None:
    dataset.save_as(path, enforce_file_format=True)


def _renderings_of_profiles() -> dict[str, Rendering]:
    """Return each profile's SR and SEG. The default profile's are `sr` and `seg`."""
    renderings = {}
    for name, profile in PROFILES.items():
        suffix = "" if name == DEFAULT_PROFILE else f"-{name}"
        renderings[f"sr{suffix}"] = Rendering(f"sr{suffix}.dcm", "SR", partial(_write_sr, profile))
        renderings[f"seg{suffix}"] = Rendering(f"seg{suffix}.dcm", "SEG", partial(_write_seg, profile))
    return renderings


RENDERINGS = {
    **_renderings_of_profiles(),
    "overlay": Rendering("overlay.dcm", "overlay", _write_overlay, needs_pixels=True),
    "fhir": Rendering("fhir.json", "FHIR", _write_bundle, names_chart=True),
    "gsps": Rendering("gsps.dcm", "GSPS", _write_presentation_state, needs_pixels=True),
    "pdf": Rendering("pdf.dcm", "PDF", _write_document, has_paper=True),
    "paper": Rendering(PDF_FILE, "PDF", _paper_beside, has_paper=True, names_chart=True),
    "picture": Rendering("overlay.png", "overlay", _write_picture, needs_pixels=True),
    "hl7": Rendering("oru.hl7", "HL7", _write_message, has_paper=True, names_chart=True),
    "json": Rendering(REPORT_FILE, "report.json", _write_json),
}
"""By kind, as the settings and the outbox name them."""

OPTIONAL_KINDS = ("gsps", "pdf")
"""What a user who reads a file can ask for."""
RESULT_FILES = tuple(rendering.file for rendering in RENDERINGS.values())
