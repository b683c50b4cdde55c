"""A report's language and tooth notation. Codes and triples never change with either.

A language is one gettext catalogue in `locale/`. The English text is the key.
"""

import gettext
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from opgnode_reporting.causes import CONSEQUENCES
from opgnode_reporting.codes import site_name
from opgnode_reporting.reasons import VERBATIM, Parameter, Reason
from opgnode_reporting.tooth import Tooth, is_tooth

Notation = Literal["fdi", "universal", "palmer"]

CATALOGUES = Path(__file__).with_name("locale")
LANGUAGES = ("en", *sorted(file.stem for file in CATALOGUES.glob("*.po")))
NOTATION_NAMES = {"fdi": "FDI", "universal": "Universal", "palmer": "Palmer"}

_added_translations: dict[str, dict[str, str]] = defaultdict(dict)


@dataclass(frozen=True)
class Wording:
    """How a report is put into words."""

    language: str = "en"
    notation: Notation = "fdi"

    def say(self, text: str, /, **values: object) -> str:
        """Translate a text, and fill in its {places}."""
        translated = _translations(self.language).gettext(text) if text else ""
        if translated == text:
            translated = _added_translations[self.language].get(text, text)
        return translated.format(**values) if values else translated

    def count(self, singular: str, plural: str, number: int) -> str:
        """Translate a text whose place {count} holds a number."""
        return _translations(self.language).ngettext(singular, plural, number).format(count=number)

    def reason(self, reason: Reason) -> str:
        """Put a reason into words."""
        if VERBATIM.matches(reason):
            return str(reason.parameters.get(self.language, reason.parameters["text"]))
        values = {name: self._parameter(name, value) for name, value in reason.parameters.items()}
        return self.say(reason.cause.words, **values)

    def warnings(self, reasons: Iterable[Reason]) -> list[str]:
        """Put warnings into words, each on one line with what follows from it."""
        lines: list[str] = []
        for reason in reasons:
            if lines and reason.cause in CONSEQUENCES:
                lines[-1] += f" {self.reason(reason)}"
            else:
                lines.append(self.reason(reason))
        return lines

    def within(self, words: str) -> str:
        """Return words as they are written inside a sentence."""
        keeps_capitals = _translations(self.language).info().get("x-capitalised-nouns") == "yes"
        return words if keeps_capitals else words[:1].lower() + words[1:]

    def join(self, items: Iterable[str]) -> str:
        """Join as "a, b and c"."""
        *most, last = items
        return self.say("{first} and {last}", first=", ".join(most), last=last) if most else last

    def tooth(self, fdi: str) -> str:
        """Return a tooth's number. Universal 14 is FDI 26, so it is written #14."""
        tooth = Tooth(fdi)
        return {"fdi": str(tooth), "universal": f"#{tooth.universal}", "palmer": tooth.palmer}[self.notation]

    def short_name(self, location: str) -> str:
        """Name a location within a sentence: "36", or "left maxillary sinus"."""
        return self.tooth(location) if is_tooth(location) else self.within(self.say(site_name(location)))

    def names(self, locations: Iterable[str]) -> str:
        """Name several locations, with commas between them. One that is there twice is named as "mandible x 2"."""
        counts = Counter(map(self.short_name, locations))
        return ", ".join(name if count == 1 else f"{name} x {count}" for name, count in counts.items())

    def long_name(self, location: str) -> str:
        """Return a name such as "Tooth 36 (lower left first molar)" or "Left maxillary sinus"."""
        if not is_tooth(location):
            return self.say(site_name(location))
        return self.say("Tooth {number} ({name})", number=self.tooth(location), name=self.tooth_name(Tooth(location)))

    def tooth_name(self, tooth: Tooth) -> str:
        """Return a name such as "lower left first molar"."""
        return self.say("{quadrant} {kind}", quadrant=self.say(tooth.quadrant_name), kind=self.say(tooth.kind_name))

    @property
    def notation_note(self) -> str:
        """The sentence that names the notation."""
        return self.say("Teeth are numbered in {notation} notation.", notation=NOTATION_NAMES[self.notation])

    def _parameter(self, name: str, value: Parameter) -> str:
        if isinstance(value, Reason):
            return self.reason(value)
        items = value if isinstance(value, tuple) else (str(value),)
        if name == "teeth" or name.startswith("tooth"):
            return self.names(items)
        if name == "details":
            return self.join(self.within(self.say(item)) for item in items)
        return ", ".join(items)


ENGLISH = Wording()


def to_translate(text: str) -> str:
    """Mark a text for the catalogues where it is translated only later."""
    return text


def add_translations(language: str, texts: Mapping[str, str]) -> None:
    """Add translations, by their English, of texts that the language's catalogue lacks."""
    _added_translations[language].update(texts)


def messages(language: str) -> dict[str, str]:
    """Return a language's translations, for the console's pages. Empty for English."""
    import polib

    if language == ENGLISH.language:
        return {}
    return {entry.msgid: entry.msgstr for entry in polib.pofile(str(CATALOGUES / f"{language}.po")) if entry.msgstr}


@cache
def _translations(language: str) -> gettext.NullTranslations:
    if language not in LANGUAGES[1:]:
        return gettext.NullTranslations()
    import polib

    return gettext.GNUTranslations(io.BytesIO(polib.pofile(str(CATALOGUES / f"{language}.po")).to_binary()))
