"""The node opens no door, and sends nothing in clear text, unless that is asked for by name."""

import pytest

from opgnode.config import exposure
from opgnode.config.loading import load_settings
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.pipeline.run import Pipeline
from opgnode.service.serve import run_node


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"host": "192.0.2.1"}, "--allow-address"),
        ({"host": "192.0.2.1", "allowed_ae_titles": ["UNIT"]}, "tls.ca_file"),
        ({"console": {"host": "192.0.2.1"}}, "console.tls or console.proxy"),
        ({"fhir": {"url": "http://ehr.example"}}, "--plain-http ehr.example"),
        ({"sites": {"north": {"calling_ae_titles": ["A"], "pacs": {"address": "http://192.0.2.5"}}}}, "site north"),
        ({"destinations": {"second": {"kind": "fhir", "url": "http://ehr.example"}}}, "the destination second"),
        ({"destinations": {"second": {"kind": "pacs", "address": "http://pacs.example"}}}, "the destination second"),
        ({"vlm": {"models": {"a": {"url": "http://gpu.example", "model": "m"}}}}, "the model a"),
    ],
)
def test_the_start_is_refused_with_the_remedy_before_anything_is_opened(tmp_path, settings, remedy):
    with pytest.raises(OperatorError, match=remedy):
        run_node(Settings.model_validate({"data_dir": tmp_path / "data", **settings}))
    assert list(tmp_path.iterdir()) == []


def test_lists_and_loopback_are_let_through():
    oauth = {"token_url": "http://Login.example/token/?realm=a", "client_id": "a", "client_secret": "b"}
    table = {
        "host": "0.0.0.0",
        "allowed_addresses": ["10.0.0.0/8"],
        "fhir": {"url": "http://[::1]:8080", "oauth": oauth},
    }
    settings = Settings.model_validate(table)
    exposure.check_listener(settings)
    assert settings.destinations["fhir"].oauth.token_url == oauth["token_url"]
    with pytest.raises(OperatorError, match=r"login\.example"):
        exposure.check_destinations(settings)
    exposure.check_destinations(Settings.model_validate(table | {"plain_http_hosts": ["login.example"]}))


def test_reading_a_file_sends_no_image_in_clear_text_either():
    with pytest.raises(OperatorError, match="the caries expert"):
        Pipeline(Settings.model_validate({"experts": {"caries": {"endpoint": {"url": "http://host.example/a/1"}}}}))


@pytest.mark.parametrize(
    "line",
    ["retention.delivered_days = true", "experts.caries.threshold = true", "limits.file_mb = true", "port = false"],
)
def test_a_boolean_is_no_number(tmp_path, line):
    (tmp_path / "a.toml").write_text(line)
    with pytest.raises(OperatorError, match="true or false has no meaning here"):
        load_settings(tmp_path / "a.toml")


@pytest.mark.parametrize("never", ['"never"', "false"])
def test_never_can_be_said(tmp_path, never):
    (tmp_path / "a.toml").write_text(f"[retention]\ndelivered_days = {never}\nskipped_days = {never}")
    retention = load_settings(tmp_path / "a.toml").retention
    assert (retention.delivered_days, retention.skipped_days) == (None, None)
