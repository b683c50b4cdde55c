"""The report's indication is the header's reason for the study."""

from pydicom import Dataset

from opgnode.config.settings import Settings
from opgnode.pipeline.run import Pipeline
from opgnode_reporting.dicom.indication import indication
from opgnode_reporting.report import SectionId
from opgnode_reporting.sections import lines_of
from tests.support.evidence import report_of
from tests.support.images import dicom


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def test_every_reason_is_given_once_and_on_one_line():
    request = item(
        ReasonForTheRequestedProcedure="Pain at 36",
        ReasonForRequestedProcedureCodeSequence=[item(CodeMeaning="Toothache")],
    )
    header = item(RequestAttributesSequence=[request], ReasonForStudy="Pain at 36", ReasonForVisit="Swelling\r\n{left}")

    assert indication(header) == "Pain at 36; Toothache; Swelling {left}"


def test_the_reason_reaches_the_draft():
    source = Pipeline(Settings()).open(dicom(ReasonForStudy="Before extraction of 38")).source
    report = report_of()

    assert lines_of(report.model_copy(update={"source": source}), SectionId.INDICATION) == ["Before extraction of 38"]
    assert lines_of(report, SectionId.INDICATION) == ["None was given."]
