"""A node with a watched folder and a results folder, worked by hand."""

import io
import os
import time

from PIL import Image

from opgnode.intake.folder import SETTLED_S, WatchedFolder
from opgnode.intake.submit import Intake
from tests.support.images import synthetic
from tests.support.nodes import DAY_S, Bench

PATTERN = "{id}_{family}_{given}_{born}"


class Practice(Bench):
    """A node with a folder in and a folder out."""

    def __init__(self, folder, **settings):
        self.inbox = folder / "in"
        self.outbox = folder / "out"
        self.inbox.mkdir()
        self.outbox.mkdir()
        folders = {"watch_folder": self.inbox, "results_folder": self.outbox, "file_name_pattern": PATTERN}
        super().__init__(folder, **folders | settings)
        self.restart()

    def restart(self):
        self.watched = WatchedFolder(self.node, Intake(self.node), "default")

    def put(self, name, content, *, age_days=0):
        """Write a file into the watched folder, and return its path."""
        file = self.inbox / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        os.utime(file, (time.time() - age_days * DAY_S,) * 2)
        return file

    def watch(self, seconds=SETTLED_S):
        self.watched.look()
        self.pass_time(seconds + 1)
        self.watched.look()

    def take(self, seconds=SETTLED_S):
        """Watch, and then work."""
        self.watch(seconds)
        self.work()

    def results(self, pattern="*"):
        return sorted(self.outbox.glob(pattern))


def picture(kind="PNG", pixels=None, **options):
    """The bytes of a picture file, by default of the drawn panoramic."""
    file = io.BytesIO()
    Image.fromarray(synthetic() if pixels is None else pixels).save(file, kind, **options)
    return file.getvalue()
