import pytest

from benchmarks.faults.clinic import SABOTAGED_PATH
from benchmarks.faults.destinations import DRAFT, SIGNED, WITHDRAWN, Filed
from benchmarks.faults.harm import harm_to
from benchmarks.faults.run import run
from opgnode.storage.ledger.schema import State
from tests.support.images import dicom
from tests.support.nodes import Served
from tests.support.peers import store
from tests.support.programs import require_isolation
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


def test_a_reader_that_is_killed_while_idle_is_replaced_by_one_that_works(tmp_path, pacs):
    with Served(tmp_path, "--pacs", pacs.address, "--workers", 2) as node:
        assert store(node.port, dicom()) == 0
        node.wait_until([State.DELIVERED])
        wait_for(lambda: (len(node.serving("detect")), len(node.serving("seal"))) == (2, 2))
        readers = {*node.serving("detect"), *node.serving("seal")}  # with a core each, one process does both
        for reader in readers:
            reader.kill()
        assert store(node.port, dicom()) == 0
        node.wait_until([State.DELIVERED] * 2)
    assert [event["event"] for event in node.events()].count("worker died") == len(readers)


def test_a_decoder_that_hangs_is_ended_at_the_time_limit(tmp_path):
    with Served(tmp_path, env={"PYTHONPATH": SABOTAGED_PATH, "STAGE_TIME_LIMIT_S": "2"}) as node:
        assert store(node.port, dicom(PatientID="ENDLESS")) == 0
        wait_for(lambda: "worker died" in node.log.read_text())
        assert [(job.state, job.attempts) for job in node.jobs()] == [(State.RECEIVED, 1)]


@pytest.mark.parametrize(
    ("expected", "filed", "harm"),
    [
        (Filed(DRAFT, 1), [Filed(DRAFT, 1)], None),
        (Filed(WITHDRAWN, 1), [Filed(WITHDRAWN, None)], None),
        (Filed(DRAFT, 1), [], "lost"),
        (Filed(DRAFT, 1), [Filed(DRAFT, None)], "lost"),
        (Filed(DRAFT, 1), [Filed(DRAFT, 1)] * 2, "doubled"),
        (Filed(DRAFT, 1), [Filed(DRAFT, 2)], "misfiled"),
        (None, [Filed(WITHDRAWN, None)], "misfiled"),
        (Filed(WITHDRAWN, 1), [Filed(DRAFT, 1)], "misfiled"),
        (Filed(DRAFT, 1), [Filed(WITHDRAWN, None), Filed(DRAFT, 1)], "withdrawn_unasked"),
        (Filed(SIGNED, 1), [Filed(DRAFT, 1)], "withdrawn_unasked"),
    ],
)
def test_the_benchmark_knows_each_kind_of_harm(expected, filed, harm):
    assert harm_to(expected, filed) == harm


@pytest.mark.timeout(900)
def test_no_fault_harms_a_chart_and_a_poisonous_image_fails_alone(tmp_path):
    require_isolation()
    outcome = run(tmp_path, 40, seed=3, pause_s=1)
    assert not any(outcome["harm"].values()), outcome
    assert (outcome["charts"], outcome["erased"]) == ({DRAFT: 35, SIGNED: 5, WITHDRAWN: 2}, 2)
    assert ["worker died" in reason for reason in outcome["failed"]] == [True]
    assert len(outcome["faults"]) == 24
