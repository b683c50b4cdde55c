"""Today's code offers at least what a release documented."""

import json

import pytest
from PIL import Image

from tests.released import interface, outside
from tests.released.outside import json_from, opgnode

pytestmark = pytest.mark.slow

REMOVED_KEYS = ("seg_viewer_geometry", "seg_viewer_packing", "sr_viewer_labels")


@pytest.mark.parametrize("part", interface.PARTS)
def test_nothing_that_was_offered_is_gone(release, clinic, part):
    recorded = json.loads((release / "interface.json").read_text("utf-8"))[part]

    offered = interface.PARTS[part](clinic)

    assert sorted(set(recorded) - offered) == []


def test_jobs_are_listed_by_state(clinic):
    config = ["--config", clinic / "opgnode.toml"]

    quarantined = json_from("jobs", "list", "--state", "quarantined", *config)
    blocked = json_from("jobs", "list", "--state", "blocked", *config)

    assert [job["id"] for job in quarantined] == [outside.QUARANTINED]
    assert blocked == []


def test_a_worker_knows_each_queue(tmp_path):
    """The absent data folder stops it, once it has checked its flags."""
    absent = ["--data-dir", tmp_path / "absent"]
    queues = ["--queue", "detect", "--queue", "report", "--queue", "seal", "--queue", "deliver"]

    known = opgnode("worker", *queues, *absent, status=2, timeout=120)
    unknown = opgnode("worker", "--queue", "polish", *absent, status=2, timeout=120)

    assert "absent" in known.stderr
    assert "absent" not in unknown.stderr


class TestSettings:
    """Scoring stored reports loads the settings, and contacts nothing that they name."""

    def score(self, clinic, folder, **options):
        truth = folder / "truth.csv"
        truth.write_text(interface.TRUTH, "utf-8")
        return opgnode("eval", "findings", truth, "--reports", clinic / "read", "--out", folder / "out", **options)

    def test_a_file_with_every_documented_key_loads(self, release, clinic, tmp_path):
        """Less those that CHANGELOG.md says to remove."""
        lines = (release / "every-key.toml").read_text("utf-8").splitlines()
        settings = tmp_path / "opgnode.toml"
        settings.write_text("\n".join(line for line in lines if not line.startswith(REMOVED_KEYS)), "utf-8")
        Image.new("L", (1, 1)).save(tmp_path / "logo.png")
        for name in ("certificate.pem", "key.pem", "ca.pem"):
            (tmp_path / name).touch()
        variables = {
            "OPGNODE_CONFIG": str(settings),
            "OPGNODE_PORT": "11113",
            "OPGNODE_ALLOWED_AE_TITLES": "UNIT,NORTH_OPG,SOUTH_OPG",
            "OPGNODE_SITES__NORTH__FHIR__TOKEN": "another",
        }

        self.score(clinic, tmp_path, variables=variables, status=0)

    def test_an_unknown_key_gives_exit_status_2(self, clinic, tmp_path):
        settings = tmp_path / "opgnode.toml"
        settings.write_text("colour = 1\n", "utf-8")

        done = self.score(clinic, tmp_path, variables={"OPGNODE_CONFIG": str(settings)}, status=2)

        assert "colour" in done.stderr
