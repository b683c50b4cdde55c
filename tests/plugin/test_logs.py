import json
import logging
import warnings

import pytest

from opgnode import causes, logs

NAME = "Zzyzx"


@pytest.fixture
def logged(capsys, monkeypatch):
    """Configure logging at a level, log a library's error that quotes a name, and return the lines."""
    monkeypatch.setattr(logging, "lastResort", logging.lastResort)
    for name in ("", "opgnode", "opgnode_dicom"):
        for attribute in ("handlers", "propagate"):
            monkeypatch.setattr(logging.getLogger(name), attribute, getattr(logging.getLogger(name), attribute))

    def log_at(level):
        with warnings.catch_warnings():
            logs.configure(level)
        logging.getLogger("pydicom").error(NAME)
        logging.getLogger("opgnode.stage").info(
            "started", extra={"reason": (causes.WITHDRAWN_BY_PERSON(comment=NAME),)}
        )
        try:
            parse_header()
        except KeyError:
            logging.getLogger("opgnode.stage").exception("stage failed", extra={"job": 7})
        output = capsys.readouterr().err
        assert NAME not in output
        return [json.loads(line) for line in output.splitlines()]

    yield log_at
    for name in ("opgnode", "opgnode_dicom"):
        logging.getLogger(name).setLevel(logging.NOTSET)


def parse_header():
    try:
        int(NAME)
    except ValueError as error:
        raise KeyError(NAME) from error


def test_a_reason_is_logged_by_its_code_and_an_error_by_its_type_and_place(logged):
    started, failed = logged("info")
    assert (started["event"], failed["job"]) == ("started", 7)
    assert (started["reason"], failed["reason"]) == ("withdrawn_by_person", "unexpected_error")
    assert failed["error"].startswith("KeyError at test_logs.py:")
    assert "traceback" not in failed


def test_a_higher_level_leaves_out_the_ordinary_events(logged):
    assert [line["event"] for line in logged("warning")] == ["stage failed"]


def test_debug_adds_the_frames_of_an_error_and_its_causes_but_no_message(logged):
    frames = [line.rpartition(" in ")[2] for line in logged("debug")[-1]["traceback"]]
    assert frames == ["parse_header", "ValueError", "log_at", "parse_header", "KeyError"]
