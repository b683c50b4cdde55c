"""What the ledger remembers of a watched folder: since when it is watched, and whether it is still that folder."""

import errno
import hashlib
from pathlib import Path

from sqlalchemy import update

from opgnode.storage.ledger.schema import FolderWatch
from opgnode.storage.node import Node
from opgnode_dicom.media import is_housekeeping


def key_of(*facts: object) -> str:
    """Return a hash of these facts, so that the ledger holds no path, which may name a patient."""
    return hashlib.sha256(ascii(list(facts)).encode()).hexdigest()


def check_present(node: Node, site: str) -> None:
    """Raise OSError if a site's watched folder is gone, or is the empty one that a dropped share leaves behind."""
    folder = _folder_of(node, site)
    inode = str(folder.stat().st_ino)
    with node.ledger.read() as session:
        watch = session.get(FolderWatch, key_of(site, str(folder)))
    is_another = watch is not None and watch.inode != inode
    if is_another and not folder.is_mount() and all(is_housekeeping(entry.name) for entry in folder.iterdir()):
        raise OSError(errno.ENOENT, "an empty folder has taken its place; mount the share, or put any file into it")


def note_watched(node: Node, site: str) -> float:
    """Record a site's folder as it is now, and return when it was first watched. Raises OSError if it is away."""
    check_present(node, site)
    folder = _folder_of(node, site)
    key = key_of(site, str(folder))
    inode = str(folder.stat().st_ino)
    with node.ledger.write() as session:
        session.execute(node.ledger.insert_new(FolderWatch, key=key, since=node.ledger.now(), inode=inode))
        session.execute(update(FolderWatch).filter_by(key=key).values(inode=inode))
        return session.get_one(FolderWatch, key).since


def _folder_of(node: Node, site: str) -> Path:
    folder = node.settings.all_sites[site].watch_folder
    assert folder
    return folder
