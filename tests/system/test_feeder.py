"""A node whose workers share one process for the networks, as they do with a GPU. Here that process has a CPU."""

import threading
from dataclasses import replace

import psutil
import pytest

from opgnode.config.settings import Settings
from opgnode.errors import GpuFailure, in_english
from opgnode.pipeline.run import Pipeline
from opgnode.service import pools
from opgnode.service.serve import running_node
from opgnode.storage.ledger.queries import latest_jobs
from opgnode.storage.ledger.schema import State
from opgnode.storage.results import load_report
from opgnode.workers.feeder import fed_networks, feed, new_address
from opgnode_dicom.conformance import Limits
from opgnode_models import open_weights
from opgnode_models.networks.devices import checked_device, running_on
from tests.support.evidence import triples
from tests.support.images import dicom
from tests.support.peers import store
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


def settings_for(folder, **more):
    return Settings(port=0, data_dir=folder, console={"enabled": False}, limits=Limits(free_disk_mb=1), **more)


def feeders():
    children = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in children if child.cmdline()[-1:] == ["opgnode.workers.feeder"]]


def jobs_of(running):
    running.supervisor.restart_dead_workers()
    return latest_jobs(running.node.ledger)


def test_workers_read_through_the_feeder_and_outlast_its_death(tmp_path, pacs, monkeypatch):
    monkeypatch.setattr(pools, "may_use_gpu", lambda _: True)
    settings = settings_for(tmp_path, device="cpu", pacs={"address": pacs.address})
    with running_node(settings) as running:
        store(running.listener.port, dicom())
        wait_for(lambda: [job.state for job in jobs_of(running)] == [State.DELIVERED])
        (feeder,) = feeders()
        feeder.kill()
        store(running.listener.port, dicom())
        wait_for(lambda: [job.state for job in jobs_of(running)] == [State.DELIVERED] * 2)
        (successor,) = feeders()
        reports = [load_report(running.node.spool.folder(job.folder) / job.output) for job in jobs_of(running)]

    assert not successor.is_running()
    expected = triples(Pipeline(settings).read(dicom()).report)
    assert expected
    assert [triples(report) for report in reports] == [expected] * 2


def test_a_gpu_that_is_not_there_is_the_reason_why_a_job_waits(tmp_path):
    pytest.importorskip("torch")
    if checked_device("auto") != "cpu":
        pytest.skip("there is a GPU")
    with running_node(settings_for(tmp_path, device="cuda")) as running:
        store(running.listener.port, dicom())
        wait_for(lambda: "torch sees no such GPU" in in_english(*jobs_of(running)[0].reasons))
        assert jobs_of(running)[0].state is State.RECEIVED


def full(_):
    with running_on("cuda"):
        raise RuntimeError("CUDA out of memory. Tried to allocate 20.00 MiB")


@pytest.mark.parametrize(("sha256", "cause"), [(None, "cuda failed: CUDA out of memory"), ("0" * 64, "have changed")])
def test_the_feeder_names_its_failure_and_ends(detector, sha256, cause):
    weights = open_weights()
    loaded = {sha256 or weights.sha256: replace(detector.check.networks, whole=full)}
    with new_address() as address:
        feeder = threading.Thread(target=feed, args=[address, lambda: loaded], daemon=True)
        feeder.start()
        with pytest.raises(GpuFailure, match=cause):
            fed_networks(address, weights).whole(None)
        feeder.join(10)
        assert not feeder.is_alive()
