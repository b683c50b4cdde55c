"""What `doctor` says of the database and of a watched folder."""

import sqlite3

from opgnode.intake.folder_watch import note_watched
from opgnode.service import doctor
from opgnode.service.doctor import Grade
from tests.support.nodes import Bench


def test_it_names_sqlites_version_and_fails_the_empty_folder_of_a_dropped_share(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "_check_weights", lambda _: (Grade.OK, "not the subject"))
    share = tmp_path / "share"
    share.mkdir()
    bench = Bench(tmp_path, watch_folder=share)
    note_watched(bench.node, "default")
    assert bench.diagnosis("database") == (Grade.OK, f"SQLite {sqlite3.sqlite_version}")
    assert bench.diagnosis("default/watch_folder")[0] is Grade.OK

    share.rename(tmp_path / "away")
    share.mkdir()

    grade, detail = bench.diagnosis("default/watch_folder")
    assert (grade, "mount the share" in detail) == (Grade.FAIL, True)
