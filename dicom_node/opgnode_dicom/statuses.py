"""What a peer's answer to one stored object means, for C-STORE (PS3.4 B.2.3) and STOW-RS (PS3.18 I.2.2) alike."""

from opgnode_dicom import problems

PROCESSING_FAILURE = 0x0110

_ALREADY_STORED = (0x0111, 45070)
"""The second is Azure's. Its 45071 is a store that has not finished."""
_FAILURES = (
    (PROCESSING_FAILURE, PROCESSING_FAILURE, problems.STORE_DEFERRED, "processing failure"),
    (0x0213, 0x0213, problems.STORE_DEFERRED, "resource limitation"),
    (0xA700, 0xA7FF, problems.STORE_DEFERRED, "out of resources"),
    (45071, 45071, problems.STORE_DEFERRED, "still being stored"),
    (0x0122, 0x0122, problems.STORE_REFUSED, "SOP class not supported"),
    (0x0124, 0x0124, problems.STORE_REFUSED, "not authorised"),
    (0xA900, 0xA9FF, problems.STORE_REFUSED, "the object does not match its SOP class"),
    (0xC000, 0xCFFF, problems.STORE_REFUSED, "it cannot understand the object"),
)
"""The first and the last status of each range."""


def check_failure(status: int, peer_words: str = "") -> None:
    """Raise Deferred or Refused for a failure status, unless it says that the peer has the object already."""
    if status in _ALREADY_STORED:
        return
    for first, last, problem, meaning in _FAILURES:
        if first <= status <= last:
            raise problem(status=f"{status:04X}", meaning=meaning, peer_words=peer_words)
    raise problems.UNKNOWN_STATUS(status=f"{status:04X}", peer_words=peer_words)
