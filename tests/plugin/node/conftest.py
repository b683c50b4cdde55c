import pytest

from tests.support.nodes import Bench

pytest.register_assert_rewrite("tests.support.job_rules")


@pytest.fixture
def clinic(tmp_path, pacs, ehr):
    """A node in this process, with a PACS and an EHR."""
    return Bench(tmp_path, pacs={"address": pacs.address}, fhir={"url": ehr.url})
