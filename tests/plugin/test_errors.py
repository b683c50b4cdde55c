"""Whose fault an error is, and what a user is told about a missing extra."""

import errno
import json
from types import SimpleNamespace

import pytest

from opgnode import causes, errors, extras
from opgnode.cli.remedies import advice, flags_for
from opgnode.faults import reason_of, translated_errors
from opgnode_dicom import problems
from opgnode_models.errors import DataError, DeviceError, MissingExtra, WeightsError
from opgnode_models.networks import devices
from opgnode_reporting.causes import UPSIDE_DOWN
from opgnode_reporting.reasons import CAUSES, Remedy


@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        (problems.FILE_EMPTY(), errors.UnreadableImage),
        (problems.BLANK(), errors.UnsuitableImage),
        (problems.OWN_RESULT(), errors.OwnResult),
        (WeightsError("no such file"), errors.OperatorError),
        (DataError("no labels"), errors.OperatorError),
        (MissingExtra("a GPU", "gpu"), errors.OperatorError),
        (DeviceError("out of memory"), errors.GpuFailure),
        (problems.NO_ANSWER(), errors.TransientError),
        (OSError(errno.ENOSPC, "No space left on device"), errors.TransientError),
        (FileNotFoundError(errno.ENOENT, "No such file"), FileNotFoundError),
        (KeyError("a bug"), KeyError),
    ],
)
def test_a_librarys_error_is_translated_into_whose_fault_it_is(raised, expected):
    with pytest.raises(expected) as caught, translated_errors():
        raise raised
    assert caught.type is expected


def installed_from(monkeypatch, origin):
    record = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr(extras, "distribution", lambda _: record)


def test_the_install_command_names_the_folder_that_opgnode_came_from(monkeypatch, tmp_path):
    clone = tmp_path / "my clone"
    clone.mkdir()
    installed_from(monkeypatch, {"url": clone.as_uri(), "dir_info": {}})
    assert extras.install_command("train") == f"pip install '{clone}[train]'"
    installed_from(monkeypatch, {"url": clone.as_uri(), "dir_info": {"editable": True}})
    assert extras.install_command("train") == f"pip install --editable '{clone}[train]'"


def test_the_install_command_names_the_same_commit_of_a_git_url(monkeypatch):
    installed_from(monkeypatch, {"url": "https://git.example/opgnode", "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    assert extras.install_command("gpu") == "pip install 'opgnode[gpu] @ git+https://git.example/opgnode@abc'"


@pytest.mark.parametrize("origin", [None, {"url": "file:///gone/opgnode.whl", "archive_info": {}}])
def test_the_install_command_never_names_the_package_alone(monkeypatch, origin):
    installed_from(monkeypatch, origin)
    assert extras.install_command("gpu") == "pip install '.[gpu]', in a clone of opgnode"


@pytest.mark.parametrize(
    ("device", "driver", "torch", "told"),
    [
        ("auto", True, False, True),
        ("auto", True, True, False),
        ("auto", False, False, False),
        ("cpu", True, False, False),
    ],
)
def test_a_machine_with_a_gpu_but_without_the_extra_is_told(monkeypatch, device, driver, torch, told):
    monkeypatch.setattr(devices, "has_gpu_driver", lambda: driver)
    monkeypatch.setattr(extras, "find_spec", lambda _: torch)
    assert ("[gpu]" in (extras.unused_gpu_hint(device) or "")) == told


def test_a_librarys_error_keeps_its_code_and_gains_remedies():
    with pytest.raises(errors.UnreadableImage) as caught, translated_errors():
        raise problems.FILE_TOO_LARGE(size=600, limit=512)

    reason = caught.value.reason
    assert (reason.code, reason.parameters) == ("dicom.file_too_large", {"size": 600, "limit": 512})
    assert reason.cause.remedies == (Remedy.SEND_AGAIN,)
    assert str(caught.value) == "the file has 600 MB, and the limit is 512 MB"


def test_a_plain_message_stays_as_it_is():
    assert str(errors.OperatorError("no file {a} in 100%")) == "no file {a} in 100%"


def test_the_terminal_has_advice_for_the_remedies_of_every_cause():
    for cause in CAUSES.values():
        assert bool(advice([cause(degrees=90)], 41)) == bool(cause.remedies)
    unread = [reason_of(problems.BLANK())]
    assert advice(unread, 41) == "`opgnode jobs retry 41 --force`"
    assert advice(unread, 41, has_results=True) == "`opgnode jobs reread 41 --force`"


def test_a_file_that_was_not_read_gets_the_exact_flags():
    assert flags_for([UPSIDE_DOWN()]) == ["--flip --turn 180", "--force"]
    assert flags_for([causes.ON_ITS_SIDE(degrees=270), causes.TWO_PICTURES()]) == ["--turn 270"]
