"""The optional parts of an install, and the one line that says how to add one."""

import json
import shlex
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from opgnode.errors import OperatorError

_MODULES = {
    "fleet": ("redis", "psycopg"),
    "gpu": ("torch", "monai"),
    "plots": ("matplotlib",),
    "train": ("torch", "monai", "scipy", "timm"),
    "rfdetr": ("torch", "monai", "scipy", "timm", "rfdetr"),
}


def require_extra(extra: str, purpose: str) -> None:
    """Raise OperatorError, with the install command, unless the extra is installed."""
    if not has_extra(extra):
        raise OperatorError(missing_extra_message(extra, purpose))


def has_extra(extra: str) -> bool:
    """Return whether the extra's packages are installed. None of them is imported."""
    return all(find_spec(module) for module in _MODULES[extra])


def missing_extra_message(extra: str, purpose: str) -> str:
    """Say in one line what `purpose` lacks, and how to install it."""
    return f"{purpose} needs the `{extra}` extra: {install_command(extra)}"


def install_command(extra: str) -> str:
    """Return the command that adds an extra from where opgnode was installed, since it is not on PyPI.

    pip records that place in `direct_url.json` (PEP 610).
    """
    origin = json.loads(distribution("opgnode").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        repository = origin["vcs_info"]
        requirement = f"opgnode[{extra}] @ {repository['vcs']}+{origin['url']}@{repository['commit_id']}"
        return f"pip install {shlex.quote(requirement)}"
    address = urlsplit(origin.get("url", ""))
    path = Path(url2pathname(address.path))
    if address.scheme != "file" or not path.exists():
        return f"pip install '.[{extra}]', in a clone of opgnode"
    editable = "--editable " if origin.get("dir_info", {}).get("editable") else ""
    return f"pip install {editable}{shlex.quote(f'{path}[{extra}]')}"


def unused_gpu_hint(device: str) -> str | None:
    """Return a line for a machine that has a GPU and would use it, but for the missing extra."""
    if device != "auto" or has_extra("gpu"):
        return None
    from opgnode_models.networks.devices import has_gpu_driver

    if not has_gpu_driver():
        return None
    return missing_extra_message("gpu", "reading on the CPU: this machine's GPU")
