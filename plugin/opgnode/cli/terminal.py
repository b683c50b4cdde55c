"""Text for a terminal. File names and header values stay text: no markup, and no control characters."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

_Item = TypeVar("_Item")

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def plain(text: object) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def say(line: str) -> None:
    out.print(plain(line))


def complain(line: str) -> None:
    err.print(plain(f"opgnode: {line}"), style="red")


def tracked(items: Sequence[_Item], description: str) -> Iterable[_Item]:
    return track(items, description, console=err, transient=True, disable=not err.is_terminal)
