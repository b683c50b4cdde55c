"""The variables by which a worker process gets the settings that its parent checked, even if the file has changed."""

import json
import os
from typing import NamedTuple

from opgnode.config.settings import Settings

_SETTINGS = "_OPGNODE_SETTINGS"
_FEEDER = "_OPGNODE_FEEDER"


class FeederAddress(NamedTuple):
    """Where the process that feeds a GPU listens on this machine, and the key without which it answers nobody."""

    path: str
    key: str


def for_worker(settings: Settings, feeder: FeederAddress | None) -> dict[str, str]:
    """Return a new worker's environment, without Celery's own variables, which would override the settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
    return inherited | {_SETTINGS: settings.model_dump_json(), _FEEDER: json.dumps(feeder)}


def worker_settings() -> Settings:
    """Return the settings that this worker was started with."""
    return Settings.model_validate_json(os.environ[_SETTINGS])


def feeder_address() -> FeederAddress | None:
    """Return where the GPU's feeder listens, or None if each worker runs the networks itself."""
    parts = json.loads(os.environ[_FEEDER])
    return FeederAddress(*parts) if parts else None
