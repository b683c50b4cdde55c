"""How a node's rate grows with `workers`, on more cores than there are: `python -m benchmarks.workers [FILE...]`.

A real node reads full-size radiographs, but each of its processes is held to a small share of a core. That is a machine
with one slow core for each process, and its rate is scaled back to this machine's cores. The disk, the PACS and the EHR
are not slowed down.
"""

import argparse
import json
import os
import threading
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from opgnode.config.settings import Settings
from opgnode.tools.bench.node import timed_node
from opgnode.tools.bench.radiographs import endless_radiographs
from opgnode.tools.loopback import send

SLOWDOWN = 16
_TURN_S = 0.02
_MOST_CREDIT_S = 0.02
"""A process that has rested may run for this long at full speed."""
_ROUNDS = 4
_IDLE_S = 0.03


class Unit:
    def __init__(self, files):
        self._images = endless_radiographs(files)

    def send_many(self, route, count):
        send(route, islice(self._images, count))


def cpu_s(process):
    return sum(process.cpu_times()[:2])


def hold_back(processes, done):
    """Suspend each process for as long as it has had more than its share."""
    allowed_s = {process: cpu_s(process) for process in processes}
    last_turn = time.monotonic()
    try:
        while not done.wait(_TURN_S):
            now = time.monotonic()
            for process in processes:
                used_s = cpu_s(process)
                allowed_s[process] = min(allowed_s[process] + (now - last_turn) / SLOWDOWN, used_s + _MOST_CREDIT_S)
                if used_s > allowed_s[process]:
                    process.suspend()
                else:
                    process.resume()
            last_turn = now
    finally:
        for process in processes:
            process.resume()


@contextmanager
def slowed(processes):
    done = threading.Event()
    thread = threading.Thread(target=hold_back, args=[processes, done])
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def wait_until_started(processes):
    used_s = 0
    while sum(map(cpu_s, processes)) - used_s > _IDLE_S * len(processes):
        used_s = sum(map(cpu_s, processes))
        time.sleep(3)


def measure(workers, unit):
    """The rate is taken once each worker's first image has come through."""
    with timed_node(Settings(workers=workers, device="cpu")) as node:
        processes = [node.process, *node.process.children()]
        wait_until_started(processes)
        node.warm_up(unit, 2 * workers)
        count = _ROUNDS * workers
        before_s = node.cpu_s_by_part()
        with slowed(processes):
            threading.Thread(target=unit.send_many, args=[node.route, count], daemon=True).start()
            moments = [node.wait_for_results() for _ in range(count)]
        after_s = node.cpu_s_by_part()
    return {
        "workers": workers,
        "processes": len(processes),
        "per_minute": round(SLOWDOWN * 60 * (count - workers) / (moments[-1] - moments[workers - 1])),
        "cpu_s_each": {part: round((after_s[part] - before_s[part]) / count, 3) for part in after_s},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 4, 8])
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # so that no worker has a core to spare
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    sender = Unit(options.files)
    for number in options.workers:
        print(json.dumps(measure(number, sender)), flush=True)
