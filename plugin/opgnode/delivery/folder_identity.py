"""Notice that a results folder is no longer the one that was written to, as when its share has dropped off.

What is then left at its path is the bare mount point, which takes files as readily as the share did.
"""

import hashlib
import os
from pathlib import Path

from opgnode.storage.node import mount_of
from opgnode.storage.spool import replace_file

ACCEPTANCE_FILE = "opgnode-accept"
"""An operator puts a file of this name into a folder that has rightly changed."""
RECORDS = "results-folder-*.txt"
"""The files in the data folder that say which folder each was."""


def is_same_folder(folder: Path, data_dir: Path) -> bool:
    """Return whether a folder is as it was at its first use, or has been accepted since. Raises OSError."""
    identity = _identity(folder)
    key = hashlib.sha256(os.fsencode(folder.absolute())).hexdigest()[:16]
    record = data_dir / RECORDS.replace("*", key)
    acceptance = folder / ACCEPTANCE_FILE
    if acceptance.exists() or not record.exists():
        replace_file(record, identity)
        acceptance.unlink(missing_ok=True)
    return record.read_bytes() == identity


def _identity(folder: Path) -> bytes:
    """Return what tells a folder from another at its path. A share's inode numbers may change with each mount."""
    inode = folder.stat().st_ino  # first, since that makes an automounter mount it
    mount_point, file_system = mount_of(folder)
    is_system_disk = mount_point in ("", "/")
    return os.fsencode(f"inode {inode}" if is_system_disk else f"{file_system} at {mount_point}")
