"""A report after a reader's edits, without a node."""

from opgnode.review.applying import working_copy


def apply(report, edits):
    """Return the report as edited. What is undecided stays."""
    return working_copy(report, edits).result()
