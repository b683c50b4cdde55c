"""A question as a person typed it: its kind, its options, and the box that it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal, Self

from opgnode.errors import OperatorError
from opgnode.pipeline.questions.lexicon import best_reading, names_of
from opgnode.pipeline.questions.words import Role
from opgnode_reporting.view import Box, bounds

_MAX_CHARS = 4000
_MAX_OPTIONS = 8
_OPTION_LETTER = re.compile(r"(?:^|\s)\(?([A-H])[).:]\s")
_NEEDS_LETTERS = re.compile(r",|\b[A-H]\b(?! [a-z]{4})")
"""An option with a comma, or one that cites another ("A and B"), makes no sense in a list without letters."""
_NUMBER = r"\s*(\d+(?:\.\d+)?)\s*"
_BOX = re.compile(rf"[\[(]{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}[\])]")


@dataclass(frozen=True)
class Question:
    """A question's own text, and its options by their letters."""

    stem: str
    options: dict[str, str]

    @classmethod
    def parse(cls, text: str, options: Sequence[str] = ()) -> Self:
        """Read a question, whose options may also stand in the text, as `(A) ...` or `A. ...`.

        Raises OperatorError if it is empty or too long.
        """
        length = len(text) + sum(map(len, options))
        if not text.strip() or length > _MAX_CHARS or len(options) > _MAX_OPTIONS:
            raise OperatorError(f"a question has 1 to {_MAX_CHARS} characters, and at most {_MAX_OPTIONS} options")
        if not options:
            text, options = _split_off_options(text)
        lettered = {letter: option.strip() for letter, option in zip(ascii_uppercase, options, strict=False)}
        return cls(text.strip(), lettered)

    def __str__(self) -> str:
        """Word it for a model. Letters are shown only where needed: a small model that sees them picks the last one."""
        if not self.options:
            return self.stem
        if any(_NEEDS_LETTERS.search(option) for option in self.options.values()):
            lines = [f"{letter}. {option}" for letter, option in self.options.items()]
            return "\n".join([self.stem, *lines])
        return f"{self.stem}\nChoices: {', '.join(self.options.values())}"

    @property
    def kind(self) -> Literal["choice", "report", "open"]:
        """Whether it has options, asks for a whole report, or is open."""
        if self.options:
            return "choice"
        words = best_reading(self.text_without_box, "en")
        return "report" if names_of(words, Role.SUMMARY) and not names_of(words, Role.NUMBER) else "open"

    @property
    def box(self) -> Box | None:
        """The box that it names as `[x0, y0, x1, y1]`, in source pixels."""
        match = _BOX.search(self.stem)
        if match is None:
            return None
        x0, y0, x1, y1 = map(float, match.groups())
        return bounds([(x0, y0), (x1, y1)])

    @property
    def text_without_box(self) -> str:
        """Its own text, without the numbers that are no teeth."""
        return _BOX.sub(" ", self.stem)

    def choice_in(self, reply: str) -> str | None:
        """Return the letter of the option that a reply picks, by its words or by its letter. It is never guessed."""
        if not self.options:
            return None
        plain = reply.replace("*", "").strip()
        return self._option_that_opens(plain) or self._letter_in(plain)

    def _option_that_opens(self, reply: str) -> str | None:
        """Find the longest option whose words are the reply's first sentence."""
        words = re.sub(r"^(?:final )?answer(?: is)?\W+", "", reply.lower())
        for letter, option in sorted(self.options.items(), key=lambda item: -len(item[1])):
            if re.match(re.escape(option.lower().strip(".")) + r"(?:[.\n]|$)", words):
                return letter
        return None

    def _letter_in(self, reply: str) -> str | None:
        letter = f"([{''.join(self.options)}])"
        announced = rf"(?i:final|answer)(?: is)?\W+{letter}\b(?! [a-z])"
        leading = rf"^\W*{letter}(?:[).:,\n]|$)"
        for pattern in (announced, leading):
            found: list[str] = re.findall(pattern, reply)
            if found:
                return found[-1]
        in_brackets: set[str] = set(re.findall(rf"\({letter}\)", reply))
        return in_brackets.pop() if len(in_brackets) == 1 else None


def _split_off_options(text: str) -> tuple[str, list[str]]:
    """Return the stem and its options, if the text has two or more that are lettered in order from A."""
    stem, *parts = _OPTION_LETTER.split(text)
    letters = "".join(parts[0::2])
    if len(letters) < 2 or not ascii_uppercase.startswith(letters):
        return text, []
    return re.sub(r"\s*Options:\s*$", "", stem), parts[1::2]
