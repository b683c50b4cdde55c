"""opgnode as its users meet it: a command, a DICOM port, a console and a data folder."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from tests.support.peers import Ehr, Pacs
from tests.support.waiting import free_port, is_listening, wait_for

HERE = Path(__file__).parent
RELEASES = sorted(archive.parent for archive in HERE.glob("*/clinic.tar.xz"))
COMMAND = [sys.executable, "-m", "opgnode"]

USER = "ada"
FULL_NAME = "Dr A. Example"
PASSWORD = "correct horse battery"

# The jobs in each release's data folder.
PURGED_SIGNED = 1
PURGED_UNSIGNED = 2
DELIVERED = 3
SIGNED = 4
OF_NORTH = 5
QUARANTINED = 6
WAITING = 7

# The jobs in the data folder of `practice`, which releases have since 52037d1.
EDITED = 1
HELD = 2
WATCHED = 3
WITHDRAWN = 4
WITHHELD = 5
FORCED = 6
OWED = 7


def environment(variables=None):
    """This process's, without its settings for opgnode."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPGNODE_")}
    return inherited | (variables or {})


def opgnode(*arguments, status=0, variables=None, **options):
    """Run a command to its end, and require that exit status."""
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(variables), **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def json_from(*arguments):
    return json.loads(opgnode(*arguments, "--json").stdout)


def unpack(release, folder):
    """A copy of the release's clinic: see README.md."""
    subprocess.run(["tar", "-xf", release / "clinic.tar.xz", "-C", folder], check=True)
    return folder


def select(data_dir, query, *parameters):
    with closing(sqlite3.connect(data_dir / "ledger.sqlite", timeout=30)) as ledger:
        return ledger.execute(query, parameters).fetchall()


@dataclass
class Peers:
    """The destinations of the top level, and those of the site `north`."""

    pacs: Pacs
    ehr: Ehr
    north_pacs: Pacs
    north_ehr: Ehr

    def variables(self):
        return {
            "OPGNODE_PACS__ADDRESS": self.pacs.address,
            "OPGNODE_FHIR__URL": self.ehr.url,
            "OPGNODE_SITES__NORTH__PACS__ADDRESS": self.north_pacs.address,
            "OPGNODE_SITES__NORTH__FHIR__URL": self.north_ehr.url,
        }


@contextmanager
def running_peers():
    with Pacs() as pacs, Ehr() as ehr, Pacs() as north_pacs, Ehr() as north_ehr:
        yield Peers(pacs, ehr, north_pacs, north_ehr)


@dataclass
class Node:
    """A running `opgnode serve`."""

    data_dir: Path
    log: Path
    peers: Peers
    port: int
    monitor_url: str
    api: httpx.Client

    def log_in(self):
        self.post("login", name=USER, password=PASSWORD)

    def get(self, route):
        answer = self.api.get(route)
        assert answer.is_success, answer.text
        return answer

    def post(self, route, **body):
        answer = self.api.post(route, json=body)
        assert answer.is_success, answer.text
        return answer

    def study(self, job_id):
        return self.get(f"jobs/{job_id}").json()

    def deliveries(self, job_id, kind):
        """The states of the job's deliveries of that kind."""
        rows = select(self.data_dir, "SELECT state FROM outbox WHERE job_id = ? AND kind = ?", job_id, kind)
        return [state for (state,) in rows]

    def wait_until(self, job_id, state, revision=1):
        def progress():
            return select(self.data_dir, "SELECT state, revision FROM jobs WHERE id = ?", job_id)

        try:
            wait_for(lambda: progress() == [(state, revision)])
        except AssertionError:
            raise AssertionError(f"job {job_id} is {progress()}\n{self.log.read_text()[-4000:]}") from None

    def sign(self, job_id, *, rejecting=None, comment=""):
        """Accept every finding but the one given, and wait until the new revision is delivered."""
        report = self.study(job_id)["report"]
        decisions = []
        for finding in report["findings"]:
            action = "reject" if finding == rejecting else "accept"
            triple = {key: finding[key] for key in ("location", "field", "value")}
            decisions.append({"action": action, **triple})
        self.post(f"jobs/{job_id}/signature", revision=report["revision"], decisions=decisions, comment=comment)
        self.wait_until(job_id, "DELIVERED", report["revision"] + 1)


@contextmanager
def serving(clinic, *flags, variables=None):
    """A node with the clinic's settings and data, and with new peers. Everything is on free loopback ports."""
    port = free_port()
    http_port = free_port()
    console_port = free_port()
    ports = ["--port", port, "--http-port", http_port, "--console-port", console_port]
    arguments = ["serve", "--config", clinic / "opgnode.toml", *ports, *flags]
    log = clinic / "node.log"
    with ExitStack() as stack:
        peers = stack.enter_context(running_peers())
        output = stack.enter_context(log.open("w"))
        env = environment(peers.variables() | (variables or {}))
        process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=output, stderr=output, env=env)
        stack.callback(_stop, process)
        wait_for(lambda: process.poll() is not None or all(map(is_listening, (port, http_port, console_port))))
        assert process.poll() is None, log.read_text()
        headers = {"X-Requested-With": "test"}
        api = httpx.Client(
            base_url=f"http://127.0.0.1:{console_port}/api", headers=headers, trust_env=False, timeout=90
        )
        stack.enter_context(api)
        yield Node(clinic / "data", log, peers, port, f"http://127.0.0.1:{http_port}", api)


def _stop(process):
    """As an operator would, and then by force if anything is left."""
    if process.poll() is not None:
        return
    parent = psutil.Process(process.pid)
    family = [parent, *parent.children(recursive=True)]
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(60)
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
