"""Labelled radiographs for `train` and `eval detectors`: folders of any format, truth files, and DICOM images."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np

from opgnode.config.settings import Settings
from opgnode.errors import ImageError, naming
from opgnode.pipeline.image.blanking import as_picture
from opgnode.pipeline.run import Pipeline
from opgnode.tools.evaluation.reports import find_images
from opgnode.tools.evaluation.truth import Case, read_truth
from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.datasets.sources import read_source
from opgnode_models.detection import PERMANENT
from opgnode_reporting.score import Kind
from opgnode_reporting.view import View, bounds, corners
from opgnode_reporting.vocabulary import TERMS, TERMS_OF_CLASS, UNERUPTED


@contextmanager
def labelled_radiographs(
    sources: Sequence[Path],
    renames: Mapping[str, str],
    images: Path | None,
    settings: Settings,
    say: Callable[[str], None],
) -> Iterator[list[Sample]]:
    """Read the sources, and say what each holds. Decoded DICOM images last as long as the block.

    Raises OperatorError or DataError.
    """
    pipeline = Pipeline(settings)
    with tempfile.TemporaryDirectory() as scratch:
        pictures = (Path(scratch) / f"{number}.png" for number in count())
        samples = []
        for source in dict.fromkeys(sources):
            if source.is_file():
                found = [_decoded(pipeline, one, next(pictures)) for one in _from_truth(pipeline, source, images)]
            else:
                stated = read_source(source, renames, images)
                found = [_decoded(pipeline, one, next(pictures)) if one.is_dicom else one for one in stated]
            say(f"{source}: {_contents(found)}.")
            samples += found
        yield samples


def _contents(samples: Sequence[Sample]) -> str:
    splits = Counter(sample.split or "without a split" for sample in samples)
    by_split = ", ".join(f"{number} {name}" for name, number in splits.items())
    return f"{len(samples)} images ({by_split}), with {sum(len(sample.objects) for sample in samples)} objects"


def _decoded(pipeline: Pipeline, sample: Sample, picture: Path) -> Sample:
    """Save the image as `picture` in the standard view, and turn its labels, which are of the stored pixels, along."""
    with naming(sample.file, ImageError):
        radiograph = pipeline.open(sample.file, force=True)
    view = radiograph.source.view
    sample.check_shape(view.rows, view.columns)
    as_picture(radiograph.standard).save(picture, compress_level=1)
    objects = tuple(_in_standard_view(annotation, view) for annotation in sample.objects)
    return sample.model_copy(update={"file": picture, "decoded_from": sample.file, "objects": objects})


def _in_standard_view(annotation: Annotation, view: View) -> Annotation:
    def turned(shares: Sequence[float]) -> Sequence[tuple[float, float]]:
        return view.to_standard((np.reshape(shares, (-1, 2)) * (view.columns, view.rows)).tolist())

    polygons = [np.ravel(turned(polygon)).tolist() for polygon in annotation.polygons]
    moved = Annotation.from_pixels(annotation.label, bounds(turned(annotation.box)), polygons, view.standard_size_px)
    return annotation.model_copy(update={"box": moved.box, "polygons": moved.polygons})


def _from_truth(pipeline: Pipeline, truth_file: Path, images: Path | None) -> Iterator[Sample]:
    cases = read_truth(truth_file)
    for case, file in zip(cases, find_images(cases, images or truth_file.parent), strict=True):
        with naming(file, ImageError):
            teeth = _teeth_of(pipeline, case, file)
        outlined = {tooth.label for tooth in teeth}
        known = [
            name for name in TERMS_OF_CLASS if _was_assessed(name, case.assessed) and _places(case, name) <= outlined
        ]
        yield Sample(
            id=f"{truth_file.name}/{case.file}",
            file=file,
            known=frozenset([*known, *(PERMANENT if case.teeth is not None else ())]),
            model_labelled=frozenset(known if case.model_labelled else ()),
            objects=tuple(tooth.model_copy(update={"states": _states(case, tooth.label, known)}) for tooth in teeth),
            split=case.split,
            group=f"{truth_file.name}/{case.patient or case.file}",
        )


def _teeth_of(pipeline: Pipeline, case: Case, file: Path) -> list[Annotation]:
    """Return the case's own teeth, or else those that the weights find, in shares of the stored pixels."""
    if case.teeth is None:
        report = pipeline.read(file).report
        view = report.source.view
        outlines = [(tooth.fdi, tooth.outline) for tooth in report.teeth]
    else:
        view = pipeline.open(file, force=True).source.view
        outlines = [(tooth.fdi, corners(tooth.box)) for tooth in case.teeth]
    return [Annotation.from_pixels(fdi, bounds(outline), [], (view.columns, view.rows)) for fdi, outline in outlines]


def _was_assessed(name: str, assessed: set[Kind]) -> bool:
    terms = [term for term in TERMS_OF_CLASS[name] if name in term.export_as and term is not UNERUPTED]
    return all((term.field, term.value) in assessed for term in terms)


def _places(case: Case, name: str) -> set[str]:
    return {location for location, field, value in case.findings if TERMS[field, value] in TERMS_OF_CLASS[name]}


def _states(case: Case, fdi: str, classes: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in classes if fdi in _places(case, name))
