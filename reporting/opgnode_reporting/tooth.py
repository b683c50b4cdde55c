"""A tooth position in FDI notation (ISO 3950). Left and right are always the patient's."""

import re
from string import ascii_uppercase
from typing import Any, Literal, Self

from pydantic_core import CoreSchema, core_schema

Side = Literal["left", "right"]

QUADRANTS = {1: "upper right", 2: "upper left", 3: "lower left", 4: "lower right"}
THIRD_MOLAR = 8
"""Its position."""
COLUMNS = 16
"""The number of places along one arch."""

_PERMANENT_NAMES = (
    "central incisor", "lateral incisor", "canine", "first premolar", "second premolar",
    "first molar", "second molar", "third molar",
)  # fmt: skip
_PRIMARY_NAMES = ("central incisor", "lateral incisor", "canine", "first molar", "second molar")
_OTHER_SIDE = {"1": "2", "2": "1", "3": "4", "4": "3", "5": "6", "6": "5", "7": "8", "8": "7"}
_FDI = re.compile("[1-4][1-8]|[5-8][1-5]")


def is_tooth(location: str) -> bool:
    """Return whether a location is the FDI number of a permanent or primary tooth."""
    return _FDI.fullmatch(location) is not None


class Tooth(str):
    """Two digits: the quadrant, then the position from the midline. Anything else raises ValueError."""

    __slots__ = ()

    def __new__(cls, fdi: str) -> Self:
        if not is_tooth(fdi):
            raise ValueError(f"{fdi!r} is not an FDI tooth number")
        return super().__new__(cls, fdi)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())

    @property
    def primary(self) -> bool:
        """Whether it is a primary (deciduous) tooth."""
        return self[0] in "5678"

    @property
    def quadrant(self) -> int:
        """The quadrant of the mouth, from 1 to 4. A primary tooth has that of its successor, so 55 lies in 1."""
        first_digit = int(self[0])
        return first_digit - 4 if self.primary else first_digit

    @property
    def maxillary(self) -> bool:
        """Whether it is in the upper jaw."""
        return self.quadrant in (1, 2)

    @property
    def side(self) -> Side:
        """The patient's side."""
        return "left" if self.quadrant in (2, 3) else "right"

    @property
    def position(self) -> int:
        """The count from the midline: 1 is a central incisor, and 8 a third molar."""
        return int(self[1])

    @property
    def column(self) -> int:
        """Its place along the arch in the standard view: 0 is the right third molar, 15 the left."""
        return 7 + self.position if self.side == "left" else 8 - self.position

    @property
    def contralateral(self) -> "Tooth":
        """The same tooth on the other side of the same jaw."""
        return Tooth(_OTHER_SIDE[self[0]] + self[1])

    def columns_from(self, other: "Tooth") -> int | None:
        """Return how many places along the arch another tooth is, or None if it is in the other jaw."""
        if self.maxillary != other.maxillary:
            return None
        return abs(self.column - other.column)

    @property
    def universal(self) -> str:
        """The Universal number: 1 to 32, or A to T, from the upper right round to the lower right."""
        if self.primary:
            clockwise = UPPER_PRIMARY + LOWER_PRIMARY[::-1]
            return ascii_uppercase[clockwise.index(self)]
        clockwise = UPPER + LOWER[::-1]
        return str(clockwise.index(self) + 1)

    @property
    def palmer(self) -> str:
        """Palmer notation in letters, such as LL6 or URC, since the grid's symbols are easily misread."""
        jaw = "U" if self.maxillary else "L"
        side = self.side[0].upper()
        position = ascii_uppercase[self.position - 1] if self.primary else str(self.position)
        return f"{jaw}{side}{position}"

    @property
    def name(self) -> str:
        """The name in words, such as "lower left first molar"."""
        return f"{self.quadrant_name} {self.kind_name}"

    @property
    def quadrant_name(self) -> str:
        """Such as "lower left"."""
        return QUADRANTS[self.quadrant]

    @property
    def kind_name(self) -> str:
        """Such as "first molar" or "primary canine"."""
        return f"primary {_PRIMARY_NAMES[self.position - 1]}" if self.primary else _PERMANENT_NAMES[self.position - 1]


def _arch(right_digit: int, left_digit: int, teeth_per_side: int) -> tuple[Tooth, ...]:
    """List one jaw's teeth as the standard view shows them, from the patient's right to the patient's left."""
    positions = range(1, teeth_per_side + 1)
    right = [Tooth(f"{right_digit}{position}") for position in reversed(positions)]
    left = [Tooth(f"{left_digit}{position}") for position in positions]
    return (*right, *left)


UPPER = _arch(1, 2, 8)
LOWER = _arch(4, 3, 8)
UPPER_PRIMARY = _arch(5, 6, 5)
LOWER_PRIMARY = _arch(8, 7, 5)
PERMANENT_TEETH = UPPER + LOWER
ALL_TEETH = PERMANENT_TEETH + UPPER_PRIMARY + LOWER_PRIMARY
