"""What a node costs while nothing arrives, by the size of its watched folder: `python -m benchmarks.idle`.

The nodes run side by side, so other load hits all alike. The old files are entered in the ledger as taken.
"""

import json
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from opgnode.intake import folder
from opgnode.storage.ledger.schema import State, TakenFile
from tests.support.nodes import Bench, Served
from tests.support.practice import picture
from tests.support.waiting import wait_for

LAYOUTS = {
    "empty": [],
    "50,000 files in one folder": [f"{number}.png" for number in range(50_000)],
    "50,000 files in 10,000 subfolders": [f"{number // 5}/{number}.png" for number in range(50_000)],
}
MEASURED_S = 240
"""Long enough for every file to be checked once."""
_LONG_AGO = 1e9


def watching(place, names):
    """Return a node, not yet started, that has taken these files of its watched folder."""
    share = place / "share"
    share.mkdir(parents=True)
    files = [share / name for name in names]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.touch()
        os.utime(file, (_LONG_AGO, _LONG_AGO))
    with Bench(place).ledger.write() as session:
        session.add_all(TakenFile(key=folder._key_of(file)) for file in files)
    return Served(place, env={"OPGNODE_WATCH_FOLDER": str(share), "OPGNODE_CONSOLE__ENABLED": "false"})


def read_a_new_file(node):
    """Once that is done, the node has been through its folder, and every worker has started."""
    (node.data_dir.with_name("share") / "new.png").write_bytes(picture())
    wait_for(lambda: [job.state for job in node.jobs()] == [State.SEALED] or time.sleep(1), 900)


def cpu_s(node):
    """The CPU time of the process that watches, and then of each other one."""
    return [sum(process.cpu_times()[:2]) for process in node.family()]


def percent_of_a_core(before_s, after_s):
    return round(100 * (sum(after_s) - sum(before_s)) / MEASURED_S, 1)


def measure(scratch):
    with ExitStack() as stack:
        nodes = {
            layout: stack.enter_context(watching(scratch / str(number), names))
            for number, (layout, names) in enumerate(LAYOUTS.items())
        }
        for node in nodes.values():
            read_a_new_file(node)
        time.sleep(30)
        before = {layout: cpu_s(node) for layout, node in nodes.items()}
        time.sleep(MEASURED_S)
        after = {layout: cpu_s(node) for layout, node in nodes.items()}
    return {
        layout: {
            "watching_process_percent": percent_of_a_core(before[layout][:1], after[layout][:1]),
            "all_processes_percent": percent_of_a_core(before[layout], after[layout]),
        }
        for layout in nodes
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(json.dumps(measure(Path(temporary)), indent=1))
