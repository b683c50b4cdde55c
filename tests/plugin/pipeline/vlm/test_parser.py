"""The schemas that are sent to a model, and the reading of its replies."""

import json
from itertools import product

import pytest

from opgnode.pipeline.vlm import parser
from opgnode.pipeline.vlm.client import Reply
from opgnode_reporting.vocabulary import is_triple

SCHEMA = parser.findings_schema(max_tokens=1500)
KINDS = SCHEMA["properties"]["findings"]["items"]["anyOf"]


@pytest.mark.parametrize("schema", [SCHEMA, KINDS[0], parser.SCORE_SCHEMA])
def test_a_schema_is_acceptable_to_strict_servers(schema):
    assert schema["additionalProperties"] is False
    assert schema["required"] == list(schema["properties"])
    assert "$ref" not in json.dumps(schema)


def test_the_first_key_tells_the_schemas_branches_apart():
    first_values = [value for kind in KINDS for value in kind["properties"][kind["required"][0]]["enum"]]
    assert len(set(first_values)) == len(first_values) == len(KINDS)


def test_the_schema_allows_only_triples_of_the_vocabulary_and_no_endless_list():
    allowed = [item[1:] for kind in KINDS for item in product(*(one["enum"] for one in kind["properties"].values()))]
    assert {("36", "caries", "present"), ("18", "status", "impacted")} <= set(allowed)
    assert [triple for triple in allowed if not is_triple(*triple)] == []
    assert SCHEMA["properties"]["findings"]["maxItems"] == 30


def test_a_small_models_slips_cost_only_the_item_that_has_them():
    items = [
        {"location": 36, "field": "Endodontic", "value": "root canal-filling", "why": "it is white"},
        {"location": "#11", "field": "caries", "value": "early"},
        {"location": "11", "field": "caries"},
        {"location": "38", "field": "angulation", "value": "vertical"},  # code measures that
        "36 caries present",
    ]
    reply = Reply(f"Here it is:\n```json\n{json.dumps({'findings': items})}\n```")
    expected = [("36", "endodontic", "root_canal_filling"), ("11", "caries", "early")]
    assert parser.parse_findings(reply) == (expected, 3)
