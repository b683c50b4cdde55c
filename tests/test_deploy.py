"""What the deployment files would run, checked without an engine."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer
import yaml

from opgnode.cli import app
from opgnode.config import exposure
from opgnode.config.loading import load_settings

DEPLOY = Path(__file__).parents[1] / "deploy"


def launches():
    for service in yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values():
        if service["image"].startswith("opgnode"):
            yield service["command"], service["environment"]
    config, *resources = yaml.safe_load_all((DEPLOY / "kubernetes" / "opgnode.yaml").read_text())
    for pod in (resource["spec"]["template"]["spec"] for resource in resources if resource["kind"] == "Deployment"):
        assert pod["enableServiceLinks"] is False
        yield pod["containers"][0]["args"], config["data"]
    yield json.loads(re.search(r"^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.M)[1]), {}
    yield shlex.split(re.search(r"^ExecStart=\S+ (.*)", (DEPLOY / "opgnode.service").read_text(), re.M)[1]), {}


@pytest.mark.parametrize(("arguments", "environment"), list(launches()))
def test_commands_flags_and_variables_exist(monkeypatch, arguments, environment):
    for name, value in environment.items():
        monkeypatch.setenv(name, re.sub(r"\$\{\w+:([-?]).*?\}", lambda m: "UTC" if m[1] == "?" else "", value))
    name, *flags = arguments
    given = typer.main.get_command(app).commands[name].make_context(name, flags).params
    settings = load_settings(
        **{key: value for key, value in given.items() if key not in ("config", "queue") and value != ()}
    )
    assert settings.port == 11112
    if environment:
        exposure.check_listener(settings)
    assert ("pacs" in settings.destinations) == bool(environment)


def test_the_sample_settings_load_with_the_variable_that_they_name(monkeypatch):
    monkeypatch.setenv("OPGNODE_SITES__NORTH__FHIR__TOKEN", "abc")
    settings = load_settings(DEPLOY / "opgnode.toml")
    ehr = settings.sites["north"].destinations["fhir"]
    assert (settings.site_of("SOUTH_PACS"), ehr.token.get_secret_value()) == ("south", "abc")
