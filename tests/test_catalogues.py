"""Every text that is marked for translation is in every catalogue, with the same places to fill in."""

import ast
import re
from importlib import import_module
from pathlib import Path

import polib
import pytest

from opgnode.pipeline.questions.lexicon import patterns
from opgnode_reporting.codes import site_name
from opgnode_reporting.kinds import REGIONS
from opgnode_reporting.reasons import CAUSES, VERBATIM
from opgnode_reporting.tooth import ALL_TEETH
from opgnode_reporting.vocabulary import KINDS
from opgnode_reporting.wording import CATALOGUES, LANGUAGES

ROOT = Path(__file__).parents[1]
IN_SCRIPTS = re.compile(r"\b(?:t|toTranslate)\(\s*\"([^\"]+)\"")
PLACE = re.compile(r"\{[^}]*\}")


def causes():
    """Every cause that a module of the product declares."""
    for file in (ROOT / "plugin").rglob("*.py"):
        if "Cause(" in file.read_text("utf-8"):
            import_module(".".join(file.relative_to(ROOT / "plugin").with_suffix("").parts))
    return [cause for cause in CAUSES.values() if cause is not VERBATIM]


def marked_texts():
    texts = [text for kind in KINDS.values() for text in kind.texts] + [site_name(region) for region in REGIONS]
    texts += [name for tooth in ALL_TEETH for name in (tooth.quadrant_name, tooth.kind_name)]
    texts += [cause.words for cause in causes()]
    texts += patterns()
    texts.append("The node does not answer")
    for file in sorted([*(ROOT / "reporting").rglob("*.py"), *(ROOT / "plugin").rglob("*.py")]):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            is_marked = isinstance(node, ast.Call) and re.search(
                r"(ording\.say|ording\.count|self\.say|^to_translate)$", ast.unparse(node.func)
            )
            if is_marked and isinstance(node.args[0], ast.Constant):
                texts.append(node.args[0].value)
    for file in sorted((ROOT / "plugin" / "opgnode" / "console" / "static").rglob("*.js")):
        texts += IN_SCRIPTS.findall(file.read_text("utf-8"))
    return list(dict.fromkeys(texts))


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_a_catalogue_has_every_text_and_no_other(language):
    entries = polib.pofile(str(CATALOGUES / f"{language}.po"))

    assert {entry.msgid for entry in entries} == set(marked_texts())
    for entry in entries:
        for translation in entry.msgstr_plural.values() or [entry.msgstr]:
            assert translation, entry.msgid
            assert sorted(PLACE.findall(translation)) == sorted(PLACE.findall(entry.msgid)), entry.msgid
