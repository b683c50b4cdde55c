"""What opgnode offers, as lists of names. Run as a script, it records them in a release's folder: see README.md."""

import json
import re
import sys
import tempfile
from functools import cache
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.released import outside
from tests.released.outside import json_from, opgnode, serving, unpack

# The last finding is not in the image, so that the results list an error.
TRUTH = """\
file,location,field,value
plain.dcm,36,restoration,crown
plain.dcm,46,status,missing
plain.dcm,11,restoration,crown
"""
PLAIN_HELP = {"COLUMNS": "400", "TERMINAL_WIDTH": "400", "TERM": "dumb"}


def key_paths(value, path=""):
    """Every key in a JSON value, such as `teeth[].fdi`."""
    paths = set()
    if isinstance(value, list):
        for item in value:
            paths |= key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{key}".removeprefix(".")
            paths |= {inner} | key_paths(item, inner)
    return paths


def keys_in(file):
    return key_paths(json.loads(file.read_text("utf-8")))


def files_in(folder):
    return {file.name for file in folder.iterdir()}


@cache
def commands_and_flags(*command):
    """Such as `jobs list` and `jobs list --state`, from the help."""
    text = opgnode(*command, "--help", variables=PLAIN_HELP).stdout
    names = set()
    for flags in re.findall(r"^[│ *]+((?:--?[a-z][a-z-]*[ ,/]+)+)", text, re.MULTILINE):
        names |= {" ".join([*command, flag]) for flag in re.findall(r"-[a-z-]+", flags)}
    if "COMMAND" in text:
        panels = [panel for panel in text.split("╭")[1:] if not panel.startswith(("─ Options", "─ Arguments"))]
        for name in re.findall(r"^│ ([a-z][a-z-]*) ", "".join(panels), re.MULTILINE):
            names.add(" ".join([*command, name]))
            names |= commands_and_flags(*command, name)
    return names


def command_line(clinic):
    return commands_and_flags()


def json_output(clinic):
    """The keys that `--json` prints."""
    config = ["--config", clinic / "opgnode.toml"]
    printed = {
        "jobs list": json_from("jobs", "list", *config),
        "jobs show": json_from("jobs", "show", outside.SIGNED, *config),
        "users list": json_from("users", "list", *config),
        "audit": json_from("audit", *config),
        "ask": json_from("ask", clinic / "images" / "plain.dcm", "Which teeth are missing?", *config),
    }
    return {f"{command}: {key}" for command, value in printed.items() for key in key_paths(value)}


def read_results(clinic):
    """The files of `read`, and the keys of its report.json."""
    out = clinic / "read-today"
    picture = min((clinic / "labels" / "images").iterdir())
    opgnode("read", clinic / "images" / "plain.dcm", "--out", out, "--device", "cpu")
    opgnode("read", picture, "--out", out, "--device", "cpu", "--gsps", "--pdf", "--force")
    names = {f"file: {name}" for name in files_in(out / "plain")}
    names |= {f"file for a picture, with --gsps --pdf: {name}" for name in files_in(out / picture.stem)}
    return names | {f"report.json: {key}" for key in keys_in(out / "plain" / "report.json")}


def score_stored_report(clinic, out):
    truth = clinic / "truth.csv"
    truth.write_text(TRUTH, "utf-8")
    opgnode("eval", "findings", truth, "--reports", clinic / "read", "--out", out)


def evaluation_results(clinic):
    """The files of `eval`, and the keys of its results.json."""
    score_stored_report(clinic, clinic / "findings")
    opgnode("eval", "detectors", clinic / "labels", "--out", clinic / "detectors")
    names = set()
    for command in ("findings", "detectors"):
        names |= {f"{command}, file: {name}" for name in files_in(clinic / command)}
        names |= {f"{command}, results.json: {key}" for key in keys_in(clinic / command / "results.json")}
    return names


def schema_paths(schema, document, path=""):
    """As `key_paths`, for all that an OpenAPI schema allows. A study's `sheet` was never promised."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        schema = {} if name == "Sheet" else document["components"]["schemas"][name]
    paths = set()
    for choice in schema.get("anyOf", []):
        paths |= schema_paths(choice, document, path)
    if "items" in schema:
        paths |= schema_paths(schema["items"], document, f"{path}[]")
    for key, item in schema.get("properties", {}).items():
        inner = f"{path}.{key}".removeprefix(".")
        paths |= {inner} | schema_paths(item, document, inner)
    return paths - {"sheet"}


def json_schema_of(message):
    return message.get("content", {}).get("application/json", {}).get("schema", {})


def routes(node):
    """The console's routes, with the keys that each takes and gives."""
    document = node.get("openapi.json").json()
    names = set()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {re.sub(r'{[a-z_]+}', 'ID', path)}"
            status = min(operation["responses"])
            taken = schema_paths(json_schema_of(operation.get("requestBody", {})), document)
            given = schema_paths(json_schema_of(operation["responses"][status]), document)
            names.add(f"{route} answers {status}")
            names |= {f"{route} takes {key}" for key in taken}
            names |= {f"{route} gives {key}" for key in given}
    return names


def monitoring(node):
    """The parts in `/health`, and the metrics with their labels. Those of `opgnode_jobs` are the job states."""
    health = httpx.get(f"{node.monitor_url}/health", trust_env=False).raise_for_status()
    metrics = httpx.get(f"{node.monitor_url}/metrics", trust_env=False).raise_for_status()
    names = {f"/health: {part}" for part in health.json()}
    for family in text_string_to_metric_families(metrics.text):
        for sample in family.samples:
            names.add(sample.name)
            names |= {f"{sample.name} {label}={value}" for label, value in sample.labels.items()}
    return names


def http(clinic):
    with serving(clinic, "--workers", 0) as node:
        node.log_in()
        return routes(node) | monitoring(node)


PARTS = {part.__name__: part for part in (command_line, json_output, read_results, evaluation_results, http)}


def record(release):
    with tempfile.TemporaryDirectory() as scratch:
        clinic = unpack(release, Path(scratch))
        offered = {name: sorted(part(clinic)) for name, part in PARTS.items()}
    (release / "interface.json").write_text(json.dumps(offered, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
