"""docs/rollout.md, step by step, with an Orthanc for each of its two sites and the FHIR server."""

import re
import tomllib
from pathlib import Path

import pytest

from opgnode.jobs import routing_record
from tests.support import servers
from tests.support.charts import statuses
from tests.support.console import console, logged_in, sign
from tests.support.images import dicom, save
from tests.support.nodes import Bench
from tests.support.programs import in_process

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"


def test_a_network_goes_from_none_to_all(tmp_path, fhir):
    config = tmp_path / "opgnode.toml"
    bench = Bench(tmp_path)

    def command(line):
        done = in_process(*line.split(), "--config", config, "--data-dir", tmp_path / "data")
        assert done.returncode == 0, done.stderr
        bench.work()
        return done.stdout

    def restart(release=""):
        config.write_text(settings.replace("[sites.north]", f"[sites.north]\n{release}"))
        bench.configure(**tomllib.loads(config.read_text()))
        routing_record.record(bench.node.settings)
        bench.work()

    def expose(archive, sender, patient_id):
        image = dicom(PatientID=patient_id)
        archive.upload(save(image, tmp_path / "image.dcm"))
        if sender:
            bench.read(image, calling=sender)
        return image

    def reports(archive, image):
        return [str(one) for one in archive.study(image.StudyInstanceUID) if one.Modality == "SR"]

    queries = {"DicomAlwaysAllowFind": True, "DicomAlwaysAllowGet": True}
    with servers.orthanc(tmp_path / "north", **queries) as north, servers.orthanc(tmp_path / "south") as south:
        settings = re.search(r"```toml\n(.*?)```", (DOCS / "rollout.md").read_text(), re.DOTALL)[1]
        settings = settings.replace("PACS@pacs.north.example:104", north.address)
        settings = settings.replace("PACS@pacs.south.example:104", south.address)
        settings = settings.replace("https://ehr.north.example/fhir", fhir.url).replace("0.05", "0")
        restart()
        earlier = expose(north, None, "1")
        southern = expose(south, "SOUTH", "S")
        command("backfill --site north --since 2026-01-01")
        command("acceptance draw --site north --count 1")
        with console(bench) as url:
            http = logged_in(bench, url)
            http.post("jobs/2/blind-read", json={"revision": 1, "marks": {"crown": ["36"]}}).raise_for_status()
            sign(http, job_id=2)
        assert "Read blind: 1." in command(f"acceptance report --site north --pdf {tmp_path / 'north.pdf'}")

        restart('release = "signed"')
        unsigned = expose(north, "NORTH", "2")
        assert (reports(north, earlier), reports(north, unsigned), statuses(fhir)) == ([], [], {})
        command("jobs retry 2")
        assert (len(reports(north, earlier)), statuses(fhir)) == (1, {"1": ["final"]})

        restart('release = ["tooth_numbers", "treatment"]')
        partial = expose(north, "NORTH", "3")
        (draft,) = reports(north, partial)
        assert ("Dental crown" in draft, "Tooth absent" in draft) == (True, False)

        restart('release = "all"')
        (whole,) = reports(north, expose(north, "NORTH", "4"))
        assert "Tooth absent" in whole
        assert statuses(fhir) == {"1": ["final"], "3": ["preliminary"], "4": ["preliminary"]}
        assert reports(north, unsigned) == reports(south, southern) == []
