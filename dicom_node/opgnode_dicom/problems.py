"""Every failure that this package reports. The application stores the codes, so none may change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from opgnode_dicom.errors import Deferred, DicomError, NotPanoramic, OwnOutput, Refused, Unreachable, Unreadable

PROBLEMS: list["Problem"] = []


@dataclass(frozen=True)
class Problem:
    """One kind of failure. Making it enters it in `PROBLEMS`, and calling it gives the error to raise."""

    error: type[DicomError]
    code: str
    words: str
    """In English, with a {place} for each parameter."""

    def __post_init__(self) -> None:
        PROBLEMS.append(self)

    def __call__(self, **parameters: Any) -> DicomError:
        """Return an error of this kind. A peer's error also takes `peer_words`."""
        return self.error(self, **parameters)

    @contextmanager
    def on_error(self, *passing: type[Exception], **parameters: Any) -> Iterator[None]:
        """Raise this for any error in the block but ours and `passing`. The libraries' errors share no base class."""
        try:
            yield
        except Exception as error:
            if isinstance(error, (DicomError, *passing)):
                raise
            raise self(**parameters) from error


FILE_EMPTY = Problem(Unreadable, "dicom.file_empty", "the file is empty")
FILE_TOO_LARGE = Problem(Unreadable, "dicom.file_too_large", "the file has {size} MB, and the limit is {limit} MB")
UNPACKS_TOO_LARGE = Problem(Unreadable, "dicom.unpacks_too_large", "it unpacks to more than the limit of {limit} MB")
UNKNOWN_FORMAT = Problem(
    Unreadable, "dicom.unknown_format", "not a DICOM, PNG, JPEG, JPEG 2000, TIFF, BMP, WebP or zip file"
)
FILE_DAMAGED = Problem(Unreadable, "dicom.file_damaged", "the DICOM file is damaged or cut short")
PICTURE_DAMAGED = Problem(Unreadable, "dicom.picture_damaged", "the picture is damaged or cut short")
HEADER_MALFORMED = Problem(Unreadable, "dicom.header_malformed", "its header is malformed")
HEADER_TOO_LONG = Problem(Unreadable, "dicom.header_too_long", "its header has too many elements")
UID_INVALID = Problem(
    Unreadable, "dicom.uid_invalid", "it has no valid {level} Instance UID, so results could not be filed with it"
)
NO_PIXELS = Problem(Unreadable, "dicom.no_pixels", "it has no pixels, or is cut short")
PIXELS_CUT_SHORT = Problem(Unreadable, "dicom.pixels_cut_short", "its pixel data is cut short")
PIXELS_DAMAGED = Problem(Unreadable, "dicom.pixels_damaged", "its pixels are damaged or wrongly described ({syntax})")
PIXEL_FORMAT = Problem(Unreadable, "dicom.pixel_format", "only grey or three-sample images of 8 to 16 bits are read")
IMAGE_TOO_LARGE = Problem(
    Unreadable, "dicom.image_too_large", "the image is {columns}x{rows}, and the limit is {limit} megapixels"
)
TOO_MANY_PIXELS = Problem(
    Unreadable, "dicom.too_many_pixels", "the image has more than the limit of {limit} megapixels"
)
PRIVATE_SYNTAX = Problem(Unreadable, "dicom.private_syntax", "its transfer syntax is a private one")
UNSUPPORTED_SYNTAX = Problem(Unreadable, "dicom.unsupported_syntax", "{syntax} is not supported")
FRAME_WRONG_SIZE = Problem(
    Unreadable, "dicom.frame_wrong_size", "its compressed image is not of the size that its header states"
)
FRAME_CUT_SHORT = Problem(Unreadable, "dicom.frame_cut_short", "its compressed image is cut short")
ZIP_DAMAGED = Problem(Unreadable, "dicom.zip_damaged", "the zip is damaged or cut short")
ZIP_TOO_MANY_FILES = Problem(
    Unreadable, "dicom.zip_too_many_files", "the zip has {files} files, and the limit is {limit}"
)
ZIP_TOO_LARGE = Problem(Unreadable, "dicom.zip_too_large", "the zip unpacks to more than the limit of {limit} MB")
ZIP_ENCRYPTED = Problem(Unreadable, "dicom.zip_encrypted", "the zip has a password; unpack it first")
ZIP_COMPRESSION = Problem(Unreadable, "dicom.zip_compression", "the zip uses an unusual compression; unpack it first")
ZIP_SEVERAL_IMAGES = Problem(
    Unreadable, "dicom.zip_several_images", "the zip holds several radiographs; unpack it first"
)

OWN_RESULT = Problem(OwnOutput, "dicom.own_result", "it is a result of opgnode")
OTHER_CLASS = Problem(NotPanoramic, "dicom.other_class", "its class is {name}")
PRIVATE_CLASS = Problem(NotPanoramic, "dicom.private_class", "its class is a private one")
OTHER_MODALITY = Problem(NotPanoramic, "dicom.other_modality", "its modality is {modality}")
OTHER_BODY_PART = Problem(NotPanoramic, "dicom.other_body_part", "its body part is {body_part}")
CEPHALOGRAM = Problem(NotPanoramic, "dicom.cephalogram", "its header calls it a cephalogram")
BITEWING = Problem(NotPanoramic, "dicom.bitewing", "its header calls it a bitewing")
CBCT = Problem(NotPanoramic, "dicom.cbct", "its header calls it a CBCT")
SEVERAL_FRAMES = Problem(NotPanoramic, "dicom.several_frames", "it has several frames")
SEVERAL_LAYERS = Problem(NotPanoramic, "dicom.several_layers", "it has several layers")
SEVERAL_PAGES = Problem(NotPanoramic, "dicom.several_pages", "it has several pages")
COLOUR_PICTURE = Problem(NotPanoramic, "dicom.colour_picture", "it is a colour picture")
BLANK = Problem(NotPanoramic, "dicom.blank", "it is blank")
ZIP_NO_PANORAMIC = Problem(NotPanoramic, "dicom.zip_no_panoramic", "the zip holds no panoramic radiograph")

UNKNOWN_HOST = Problem(Unreachable, "dicom.unknown_host", "its host name does not resolve")
NO_ANSWER = Problem(Unreachable, "dicom.no_answer", "it does not answer")
NO_ANSWER_OVER_TLS = Problem(Unreachable, "dicom.no_answer_over_tls", "it does not answer, or the TLS handshake failed")
NO_ECHO = Problem(Unreachable, "dicom.no_echo", "it does not answer C-ECHO")
ASSOCIATION_REJECTED = Problem(Unreachable, "dicom.association_rejected", "it rejected the association: {reason}")
STORE_NOT_ALLOWED = Problem(Unreachable, "dicom.store_not_allowed", "it refuses us; allow {ae_title} to store there")

ASSOCIATION_CLOSED = Problem(Deferred, "dicom.association_closed", "it closed the association")
STORE_UNANSWERED = Problem(
    Deferred, "dicom.store_unanswered", "it did not answer the C-STORE, or aborted; check that it allows us to store"
)
STORE_UNCONFIRMED = Problem(Deferred, "dicom.store_unconfirmed", "its answer does not say that the instance was stored")
STORE_DEFERRED = Problem(Deferred, "dicom.store_deferred", "it answered with status {status} ({meaning})")
QUERY_UNANSWERED = Problem(Deferred, "dicom.query_unanswered", "{service} was not answered")
NO_C_GET = Problem(Deferred, "dicom.no_c_get", "it does not offer C-GET")

CLASS_REFUSED = Problem(Refused, "dicom.class_refused", "it does not accept this SOP class")
SYNTAX_REFUSED = Problem(Refused, "dicom.syntax_refused", "it does not accept the radiograph's transfer syntax")
STORE_REFUSED = Problem(Refused, "dicom.store_refused", "it answered with status {status} ({meaning})")
UNKNOWN_STATUS = Problem(Refused, "dicom.unknown_status", "it answered with status {status}")
QUERY_REFUSED = Problem(Refused, "dicom.query_refused", "{service} ended with status {status}")
