import os

import pytest
from hypothesis import settings

from opgnode.pipeline.detection.loading import load_detector
from opgnode_models.inference import passes
from tests.support import remembering, servers
from tests.support.peers import Ehr, Pacs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OPGNODE_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session", autouse=True)
def _networks_remember():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("opgnode_models.networks.runtimes._load_in_int8", remembering.load_networks)
        for name in ("_run_whole_network", "_run_close_up_network"):
            patch.setattr(passes, name, remembering.remembered(getattr(passes, name)))
        yield


@pytest.fixture(scope="session")
def detector():
    return load_detector()


@pytest.fixture(scope="session")
def fhir_server():
    with servers.fhir_server() as server:
        yield server


@pytest.fixture
def fhir(fhir_server):
    """The real FHIR server, emptied."""
    fhir_server.http.post("/clear").raise_for_status()
    return fhir_server


@pytest.fixture
def pacs():
    with Pacs() as server:
        yield server


@pytest.fixture
def ehr():
    with Ehr() as server:
        yield server
