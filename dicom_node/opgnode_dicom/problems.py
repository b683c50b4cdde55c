"""Every failure that this package reports. The application stores the codes, so none may change."""

from dataclasses import dataclass
from typing import Any

from opgnode_dicom.errors import Deferred, DicomError, NotPanoramic, OwnOutput, Refused, Unreachable, Unreadable


@dataclass(frozen=True)
class Problem:
    """One kind of failure. Calling it with its parameters gives the error to raise."""

    code: str
    words: str
    """In English, with a {place} for each parameter."""
    error: type[DicomError]

    def __call__(self, **parameters: Any) -> DicomError:
        """Return an error of this kind. A peer's error also takes `peer_words`."""
        return self.error(self, **parameters)


PROBLEMS: list[Problem] = []


def _listed(error: type[DicomError], name: str, words: str) -> Problem:
    """Add a problem to `PROBLEMS`, and return it."""
    problem = Problem(f"dicom.{name}", words, error)
    PROBLEMS.append(problem)
    return problem


FILE_EMPTY = _listed(Unreadable, "file_empty", "the file is empty")
FILE_TOO_LARGE = _listed(Unreadable, "file_too_large", "the file has {size} MB, and the limit is {limit} MB")
UNPACKS_TOO_LARGE = _listed(Unreadable, "unpacks_too_large", "it unpacks to more than the limit of {limit} MB")
UNKNOWN_FORMAT = _listed(Unreadable, "unknown_format", "not a DICOM, PNG, JPEG, TIFF, BMP, WebP or zip file")
FILE_DAMAGED = _listed(Unreadable, "file_damaged", "the DICOM file is damaged or cut short")
PICTURE_DAMAGED = _listed(Unreadable, "picture_damaged", "the picture is damaged or cut short")
HEADER_MALFORMED = _listed(Unreadable, "header_malformed", "its header is malformed")
HEADER_TOO_LONG = _listed(Unreadable, "header_too_long", "its header has too many elements")
UID_INVALID = _listed(
    Unreadable, "uid_invalid", "it has no valid {level} Instance UID, so results could not be filed with it"
)
NO_PIXELS = _listed(Unreadable, "no_pixels", "it has no pixels, or is cut short")
PIXELS_CUT_SHORT = _listed(Unreadable, "pixels_cut_short", "its pixel data is cut short")
PIXELS_DAMAGED = _listed(Unreadable, "pixels_damaged", "its pixels are damaged or wrongly described ({syntax})")
PIXEL_FORMAT = _listed(Unreadable, "pixel_format", "only grey or three-sample images of 8 to 16 bits are read")
IMAGE_TOO_LARGE = _listed(
    Unreadable, "image_too_large", "the image is {columns}x{rows}, and the limit is {limit} megapixels"
)
TOO_MANY_PIXELS = _listed(Unreadable, "too_many_pixels", "the image has more than the limit of {limit} megapixels")
PRIVATE_SYNTAX = _listed(Unreadable, "private_syntax", "its transfer syntax is a private one")
UNSUPPORTED_SYNTAX = _listed(Unreadable, "unsupported_syntax", "{syntax} is not supported")
FRAME_WRONG_SIZE = _listed(
    Unreadable, "frame_wrong_size", "its compressed image is not of the size that its header states"
)
FRAME_CUT_SHORT = _listed(Unreadable, "frame_cut_short", "its compressed image is cut short")
ZIP_DAMAGED = _listed(Unreadable, "zip_damaged", "the zip is damaged or cut short")
ZIP_TOO_MANY_FILES = _listed(Unreadable, "zip_too_many_files", "the zip has {files} files, and the limit is {limit}")
ZIP_TOO_LARGE = _listed(Unreadable, "zip_too_large", "the zip unpacks to more than the limit of {limit} MB")
ZIP_ENCRYPTED = _listed(Unreadable, "zip_encrypted", "the zip has a password; unpack it first")
ZIP_COMPRESSION = _listed(Unreadable, "zip_compression", "the zip uses an unusual compression; unpack it first")
ZIP_SEVERAL_IMAGES = _listed(Unreadable, "zip_several_images", "the zip holds several radiographs; unpack it first")

OWN_RESULT = _listed(OwnOutput, "own_result", "it is a result of opgnode")
OTHER_CLASS = _listed(NotPanoramic, "other_class", "its class is {name}")
PRIVATE_CLASS = _listed(NotPanoramic, "private_class", "its class is a private one")
OTHER_MODALITY = _listed(NotPanoramic, "other_modality", "its modality is {modality}")
OTHER_BODY_PART = _listed(NotPanoramic, "other_body_part", "its body part is {body_part}")
CEPHALOGRAM = _listed(NotPanoramic, "cephalogram", "its header calls it a cephalogram")
BITEWING = _listed(NotPanoramic, "bitewing", "its header calls it a bitewing")
CBCT = _listed(NotPanoramic, "cbct", "its header calls it a CBCT")
SEVERAL_FRAMES = _listed(NotPanoramic, "several_frames", "it has several frames")
SEVERAL_LAYERS = _listed(NotPanoramic, "several_layers", "it has several layers")
SEVERAL_PAGES = _listed(NotPanoramic, "several_pages", "it has several pages")
COLOUR_PICTURE = _listed(NotPanoramic, "colour_picture", "it is a colour picture")
BLANK = _listed(NotPanoramic, "blank", "it is blank")
ZIP_NO_PANORAMIC = _listed(NotPanoramic, "zip_no_panoramic", "the zip holds no panoramic radiograph")

UNKNOWN_HOST = _listed(Unreachable, "unknown_host", "its host name does not resolve")
NO_ANSWER = _listed(Unreachable, "no_answer", "it does not answer")
NO_ANSWER_OVER_TLS = _listed(Unreachable, "no_answer_over_tls", "it does not answer, or the TLS handshake failed")
NO_ECHO = _listed(Unreachable, "no_echo", "it does not answer C-ECHO")
ASSOCIATION_REJECTED = _listed(Unreachable, "association_rejected", "it rejected the association: {reason}")

ASSOCIATION_CLOSED = _listed(Deferred, "association_closed", "it closed the association")
STORE_UNANSWERED = _listed(Deferred, "store_unanswered", "it did not answer, or aborted")
STORE_UNCONFIRMED = _listed(Deferred, "store_unconfirmed", "its answer does not say that the instance was stored")
STORE_DEFERRED = _listed(Deferred, "store_deferred", "it answered with status {status} ({meaning})")
QUERY_UNANSWERED = _listed(Deferred, "query_unanswered", "{service} was not answered")
NO_C_GET = _listed(Deferred, "no_c_get", "it does not offer C-GET")

CLASS_REFUSED = _listed(Refused, "class_refused", "it does not accept this SOP class")
SYNTAX_REFUSED = _listed(Refused, "syntax_refused", "it does not accept the radiograph's transfer syntax")
STORE_REFUSED = _listed(Refused, "store_refused", "it answered with status {status} ({meaning})")
UNKNOWN_STATUS = _listed(Refused, "unknown_status", "it answered with status {status}")
QUERY_REFUSED = _listed(Refused, "query_refused", "{service} ended with status {status}")
