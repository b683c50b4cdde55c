from collections import Counter

import pytest

from opgnode.config.settings import Settings
from opgnode.service.pools import plan_pools
from opgnode.workers.broker import Queue

VLM = {"models": {"one": {"url": "http://127.0.0.1:1/v1", "model": "m"}}}


def pools(queues=tuple(Queue), cores_per_worker=2, **settings):
    chosen = plan_pools(Settings.model_validate({"device": "cpu", **settings}), queues, cores_per_worker)
    return Counter(" ".join([pool.kind, *pool.queues]) for pool in chosen)


@pytest.mark.parametrize(
    ("device", "workers", "detecting", "writing"),
    [("cpu", 1, 1, 1), ("cpu", 5, 5, 5), ("cuda", 1, 1, 1), ("cuda:1", 7, 5, 7)],
)
def test_with_a_card_or_a_core_to_spare_detection_has_processes_of_its_own(device, workers, detecting, writing):
    expected = {"solo detect": detecting, "solo report seal": writing, "threads deliver": 1}
    assert pools(device=device, workers=workers, cores_per_worker=2 if device == "cpu" else 1) == expected


def test_a_worker_with_one_core_is_one_process():
    assert pools(workers=3, cores_per_worker=1) == {"solo detect report seal": 3, "threads deliver": 1}
    assert set(pools(vlm=VLM, cores_per_worker=1)) == {"solo detect seal", "threads report", "threads deliver"}


@pytest.mark.parametrize(
    ("queues", "workers", "threads"),
    [(tuple(Queue), 1, [5]), (tuple(Queue), 6, [3, 3]), (tuple(Queue), 64, [1] * 5), ([Queue.DELIVER], 2, [3, 3])],
)
def test_more_workers_deliver_from_more_processes_and_each_destination_keeps_a_thread(queues, workers, threads):
    four = {f"pacs{port}": {"kind": "pacs", "address": f"PACS@127.0.0.1:{port}"} for port in range(1, 5)}
    settings = Settings.model_validate({"device": "cpu", "workers": workers, "destinations": four})
    assert [pool.size for pool in plan_pools(settings, queues, 2) if Queue.DELIVER in pool.queues] == threads


def test_waiting_for_a_language_model_holds_no_process():
    assert set(pools(vlm=VLM)) == {"solo detect", "threads report", "solo seal", "threads deliver"}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("queue", [Queue.DETECT, Queue.REPORT, Queue.SEAL])
def test_a_worker_for_one_stage_starts_as_many_processes_as_it_is_told(queue, device):
    assert pools([queue], workers=4, device=device) == {f"solo {queue}": 4}
