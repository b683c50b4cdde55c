"""A large folder costs little to watch, and no change in it is missed."""

import os
from unittest import mock

from opgnode.intake import tree
from opgnode.intake.tree import Tree


def test_a_look_checks_few_of_the_old_files_and_still_finds_each_change(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "PER_LOOK", 20)
    files = [tmp_path / f"{number}.png" for number in range(400)]
    for file in files:
        file.touch()
    watched = Tree(tmp_path)
    assert sorted(watched.changed_files()) == sorted(files)

    with mock.patch("os.lstat", wraps=os.lstat) as lstat:
        assert watched.changed_files() == []
    assert lstat.call_count < 100

    files[0].write_bytes(b"saved again")
    assert [file for _ in range(42) for file in watched.changed_files()] == [files[0]]

    new = tmp_path / "sub" / "new.png"
    new.parent.mkdir()
    new.touch()
    assert watched.changed_files() == [new]
