"""`opgnode demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from opgnode.cli.terminal import say
from opgnode.errors import ImageError, naming


def demo(
    file: Annotated[Path | None, Argument(help="A radiograph. Without it, a synthetic one is drawn.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Gets the results.")] = Path("demo-output"),
) -> None:
    """Start a node and a small PACS, send one radiograph by C-STORE, and show its report."""
    from opgnode import logs
    from opgnode.cli.report_view import print_report
    from opgnode.storage.results import load_report
    from opgnode.tools.demo import run_demo

    logs.silence_libraries()
    with naming(file, ImageError):
        run_demo(file, out, say)
    print_report(load_report(out))
    say(f"The PACS received sr.dcm, seg.dcm and overlay.dcm. They are in {out}, with report.json and fhir.json.")
    say(f"The overlay: {(out / 'overlay.png').absolute()}")
