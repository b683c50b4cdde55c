"""The acceptance test as a PDF to sign and file. It names no patient. This module is slow to import."""

from datetime import datetime

from opgnode.review.acceptance.figures import Acceptance
from opgnode.review.acceptance.text import in_words
from opgnode.storage.node import Node
from opgnode.version import __version__
from opgnode_reporting.typesetting import Typesetter

_A4 = (595.28, 841.89)
_MARGIN = 48
_BODY_SIZE = 9
_TABLE_SIZE = 8
_ROW_HEIGHT = 12
_GAP = 10
_COLUMN_SHARES = (23, 12, 10, 15, 15, 15, 12)


def acceptance_pdf(node: Node, test: Acceptance) -> bytes:
    """Return the PDF, in the site's language."""
    site = node.settings.all_sites[test.site]
    now = datetime.fromtimestamp(node.ledger.now(), site.time_zone)
    wording = site.wording
    text = in_words(test, wording)
    pdf = Typesetter(_A4)
    pdf.set_title(text.title)
    pdf.set_lang(wording.language)
    pdf.set_margin(_MARGIN)
    pdf.add_page()
    pdf.paragraph(text.title, 15, bold=True)
    origin = " · ".join(filter(None, [site.organisation, f"{now:%Y-%m-%d}", f"opgnode {__version__}"]))
    for paragraph in (origin, *text.paragraphs):
        pdf.paragraph(paragraph, _BODY_SIZE)
    for line in (wording.say("Decision"), wording.say("Name, date and signature")):
        pdf.ln(2 * _GAP)
        pdf.paragraph(f"{line}: {'_' * 60}", _BODY_SIZE)
    for table in text.tables:
        if pdf.will_page_break(3 * _GAP + _ROW_HEIGHT * (len(table.rows) + 3)):
            pdf.add_page()
        pdf.ln(_GAP)
        pdf.paragraph(table.title, _BODY_SIZE, bold=True)
        pdf.use_font(" ".join(row[0] for row in table.rows), _TABLE_SIZE)
        layout = {"col_widths": _COLUMN_SHARES, "line_height": _ROW_HEIGHT, "text_align": "LEFT"}
        with pdf.table([text.headings, *table.rows], borders_layout="SINGLE_TOP_LINE", **layout):
            pass
    return bytes(pdf.output())
