"""Find the radiograph of each case of a truth file, or the report that `opgnode read` left of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from opgnode.config.settings import Settings
from opgnode.errors import ImageError, OperatorError
from opgnode.files.folders import stem_of
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode.pipeline.results import REPORT_FILE
from opgnode.tools.evaluation.truth import Case
from opgnode_reporting import Report

_NUMBERED_FOLDER = re.compile(r"(.+)-\d+")
"""`opgnode read` gives a second image of the same name the folder `NAME-2`."""


def load_reports(settings: Settings, cases: Sequence[Case], images: Path, folder: Path) -> list[Report | None]:
    """Load each case's report from the `--out` of `opgnode read`. None for a case without one. Raises OperatorError.

    Where a case's image is at hand, its report is the one of those very pixels. Otherwise its name must leave no doubt.
    """
    stems = [stem_of(Path(case.file)).casefold() for case in cases]
    stem_counts = Counter(stems)
    namesakes = _report_files_by_stem(folder)
    reports = []
    for case, stem in zip(cases, stems, strict=True):
        fitting = _fitting_images(images / case.file)
        if len(fitting) == 1:
            reports.append(_report_of_image(settings, fitting[0], namesakes[stem]))
            continue
        own = [file for file in namesakes[stem] if file.parent.name.casefold() == stem]
        doubtful = [file for file in namesakes[stem] if file.parent.name.casefold() not in stem_counts]
        if stem_counts[stem] > 1 or doubtful:
            raise OperatorError(
                f"several images are named as {case.file} is; give --images, to tell their reports apart"
            )
        reports.append(_load_report(own[0]) if own else None)
    if not any(reports):
        raise OperatorError(f"{folder}: it holds no report of any case's image, such as {cases[0].file}")
    return reports


def find_images(cases: Sequence[Case], images: Path) -> list[Path]:
    """Return each case's radiograph. Raises OperatorError unless each names a file of its own."""
    files = []
    for case in cases:
        fitting = _fitting_images(images / case.file)
        if not fitting:
            raise OperatorError(f"{images / case.file}: no such image; see --images")
        if len(fitting) > 1:
            raise OperatorError(f"{images / case.file}: several files have that name")
        files += fitting
    named_twice = [file for file, count in Counter(files).items() if count > 1]
    if named_twice:
        raise OperatorError(f"{named_twice[0]} is named in two ways")
    return files


def _fitting_images(path: Path) -> list[Path]:
    """Return the files that a path may mean, since it may lack its suffix."""
    if path.is_file():
        return [path]
    return [file for file in path.parent.glob("*") if file.stem == path.name and file.is_file()]


def _report_files_by_stem(folder: Path) -> defaultdict[str, list[Path]]:
    """Return, for each stem in lower case, the reports that an image of that name may have been given."""
    by_stem = defaultdict(list)
    for file in sorted(folder.glob(f"*/{REPORT_FILE}")):
        name = file.parent.name.casefold()
        by_stem[name].append(file)
        numbered = _NUMBERED_FOLDER.fullmatch(name)
        if numbered:
            by_stem[numbered[1]].append(file)
    return by_stem


def _report_of_image(settings: Settings, image: Path, candidates: Sequence[Path]) -> Report | None:
    """Find an image's report by its UID and its hash. A report from 0.1 has no hash."""
    try:
        source = open_radiograph(image, settings.limits, force=True).source
    except ImageError:
        return None
    for report in map(_load_report, candidates):
        if report.source.sop_instance_uid == source.sop_instance_uid and report.source.sha256 in ("", source.sha256):
            return report
    return None


def _load_report(file: Path) -> Report:
    try:
        return Report.model_validate_json(file.read_bytes())
    except ValidationError:
        raise OperatorError(f"{file}: not a report") from None
