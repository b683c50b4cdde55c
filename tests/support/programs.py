"""The real programs that tests run. Without one, its tests skip, unless REQUIRE_PEERS is set, as it is in CI."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
from pydicom.filereader import read_file_meta_info

from opgnode import cli

# pynetdicom installs a `storescu` of its own beside the interpreter, and DCMTK's is the one that we want.
_OURS = Path(sys.executable).parent
_FOLDERS = [folder for folder in os.environ["PATH"].split(os.pathsep) if Path(folder) != _OURS]
_FOLDERS += ["/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]


def absent(what):
    (pytest.fail if os.environ.get("REQUIRE_PEERS") else pytest.skip)(f"{what} is not installed")


def program(name):
    return shutil.which(name, path=os.pathsep.join(_FOLDERS)) or absent(name)


def run(name, *arguments, check=True):
    done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, errors="replace")
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def opgnode(*arguments, **options):
    command = [sys.executable, "-m", "opgnode", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)


def in_process(*arguments):
    """As `opgnode`, without the seconds that a new process spends on imports."""
    out, err, mask = io.StringIO(), io.StringIO(), os.umask(0o077)
    argv = ["opgnode", *map(str, arguments)]
    with mock.patch("sys.argv", argv), redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as end:
        cli.main()
    os.umask(mask)
    return subprocess.CompletedProcess(argv, end.value.code, out.getvalue(), err.getvalue())


def require_isolation():
    routes = Path("/proc/self/net/route")
    if not routes.exists() or routes.read_text().splitlines()[1:]:
        pytest.skip("needs a network of its own: run the tests through `make test`, on Linux")


def validation_errors(source, *results):
    """What dciodvfy says of each result, and dcentvfy of them together with the source, if it is given."""
    for file in (file for file in results if read_file_meta_info(file).TransferSyntaxUID.is_deflated):
        run("dcmconv", "+te", file, file)  # dicom3tools cannot inflate
    outputs = [run("dciodvfy", file, check=False) for file in results]
    outputs.append(run("dcentvfy", *filter(None, [source, *results]), check=False))
    return [line for done in outputs for line in (done.stdout + done.stderr).splitlines() if "Error" in line]
