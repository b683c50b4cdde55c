"""Have the checked-out code write a small clinic, and pack it into a release's folder. See README.md."""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from tests.released import outside
from tests.released.make_practice import make_practice
from tests.released.outside import opgnode, serving
from tests.released.radiographs import WIDTH_PX, radiograph
from tests.support.images import save, synthetic
from tests.support.peers import store

SETTINGS = """\
# Whoever starts this node gives it other addresses through the environment.
format_version = 1
data_dir = "data"
device = "cpu"
time_zone = "Europe/Berlin"

[pacs]
address = "PACS@127.0.0.1:11113"

[fhir]
url = "http://127.0.0.1:8113/fhir"

[console]
organisation = "Example Dental"

[limits]
free_disk_mb = 1

[retention]
delivered_days = 365000  # the stored times grow old

[sites.north]
calling_ae_titles = ["NORTH_OPG"]
issuer = "NORTH"

[sites.north.pacs]
address = "PACS@127.0.0.1:11114"

[sites.north.fhir]
url = "http://127.0.0.1:8114/fhir"
identifier_systems = { NORTH = "https://north.example/patients" }
"""


def write_images(folder):
    """Files that the data folder has not seen."""
    pixels = synthetic(WIDTH_PX)
    images = {
        "plain": radiograph(11),
        "no-issuer": radiograph(12, IssuerOfPatientID=None),
        "utf8-mirrored": radiograph(
            13,
            np.fliplr(pixels),
            PatientOrientation=["R", "F"],
            SpecificCharacterSet="ISO_IR 192",
            PatientName="Yamada^Tarō=山田^太郎",
            PatientID="患者-13",
            IssuerOfPatientID="Zahnärzte Süd",
        ),
        "latin1-transposed": radiograph(
            14,
            pixels.T,
            PatientOrientation=["F", "L"],
            SpecificCharacterSet="ISO_IR 100",
            PatientName="O'Néill^Zoë",
            PatientID="Ø'14",
            IssuerOfPatientID="2.25.14",
        ),
    }
    folder.mkdir()
    for name, image in images.items():
        save(image, folder / f"{name}.dcm")


def deliver(node, job_id, calling="UNIT", **attributes):
    assert store(node.port, radiograph(job_id, **attributes), calling=calling) == 0
    node.wait_until(job_id, "DELIVERED")


def write_purged_jobs(clinic):
    """Only the signed one is purged, since a study that waits for a reader is kept."""
    with serving(clinic) as node:
        node.log_in()
        deliver(node, outside.PURGED_SIGNED, calling="PACS")
        node.sign(outside.PURGED_SIGNED)
        deliver(node, outside.PURGED_UNSIGNED)
    with serving(clinic, "--workers", 0, variables={"OPGNODE_RETENTION__DELIVERED_DAYS": "0"}) as node:
        node.wait_until(outside.PURGED_SIGNED, "PURGED", revision=2)


def write_finished_jobs(clinic):
    with serving(clinic) as node:
        node.log_in()
        deliver(node, outside.DELIVERED)
        deliver(node, outside.SIGNED)
        first_finding = node.study(outside.SIGNED)["report"]["findings"][0]
        node.sign(outside.SIGNED, rejecting=first_finding, comment="Signed before the upgrade.")
        deliver(node, outside.OF_NORTH, calling="NORTH_OPG", IssuerOfPatientID=None)
        damaged = radiograph(outside.QUARANTINED)
        damaged.PixelData = damaged.PixelData[:1000]
        store(node.port, damaged)
        node.wait_until(outside.QUARANTINED, "QUARANTINED")
        bundles = node.peers.ehr.bundles + node.peers.north_ehr.bundles
    (clinic / "ehr.json").write_text(json.dumps(bundles), "utf-8")


def write_waiting_job(clinic):
    """It is the next radiograph of the delivered job's patient."""
    earlier = radiograph(outside.DELIVERED)
    later = radiograph(
        outside.WAITING, PatientName=earlier.PatientName, PatientID=earlier.PatientID, StudyDate="20260706"
    )
    with serving(clinic, "--workers", 0) as node:
        assert store(node.port, later) == 0
        node.wait_until(outside.WAITING, "RECEIVED")


def make_clinic(clinic):
    settings = clinic / "opgnode.toml"
    settings.write_text(SETTINGS, "utf-8")
    user = [outside.USER, "--full-name", outside.FULL_NAME, "--all-sites"]
    opgnode("users", "add", *user, "--config", settings, input=outside.PASSWORD)
    write_purged_jobs(clinic)
    write_finished_jobs(clinic)
    write_waiting_job(clinic)
    write_images(clinic / "images")
    opgnode("reviews", "export", "--out", clinic / "labels", "--config", settings)
    opgnode("read", clinic / "images" / "plain.dcm", "--out", clinic / "read", "--config", settings)
    for file in (clinic / "read" / "plain").iterdir():
        if file.name != "report.json":
            file.unlink()
    (clinic / "node.log").unlink()
    make_practice(clinic / "practice")


def as_packed(member):
    """No node of these sends an `overlay.png` again, and its copies would treble the archive."""
    if member.name.endswith("overlay.png"):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def packing_order(path):
    """Folders come first. Equal files then follow one another, so that a backup takes no room."""
    return (True, path.name, path.read_bytes()) if path.is_file() else (False, str(path), b"")


def pack(clinic, release):
    release.mkdir(exist_ok=True)
    with tarfile.open(release / "clinic.tar.xz", "w:xz", preset=9) as archive:
        for entry in sorted(clinic.rglob("*"), key=packing_order):
            archive.add(entry, entry.relative_to(clinic), recursive=False, filter=as_packed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make_clinic(Path(scratch))
        pack(Path(scratch), Path(sys.argv[1]))
