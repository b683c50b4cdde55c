"""Have pydicom encode each distinct item of a data set's sequences once.

An SR and a SEG are hundreds of nested items, most of which repeat a code. Left to itself, pydicom encodes every repeat,
and searches each item once for every level above it. That takes longer than building the object.
"""

from collections.abc import Hashable

from pydicom import DataElement, Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_sequence_item
from pydicom.tag import BaseTag, Tag

_Elements = dict[BaseTag, DataElement | RawDataElement]
_CHARACTER_SET = Tag("SpecificCharacterSet")


def with_encoded_sequences(dataset: Dataset) -> Dataset:
    """Return a copy that gives the same bytes in Explicit VR Little Endian, and is quick to write.

    No element of `dataset` may have an ambiguous VR.
    """
    copy = _as_if_read(_EncodedItems().elements_of(dataset, [default_encoding]))
    copy.preamble = getattr(dataset, "preamble", None)
    copy.file_meta = dataset.file_meta
    return copy


def explicit_buffer() -> DicomBytesIO:
    """Return an empty buffer, into which pydicom writes Explicit VR Little Endian."""
    buffer = DicomBytesIO()
    buffer.is_implicit_VR = False
    buffer.is_little_endian = True
    return buffer


class _EncodedItems:
    """The items of one data set that have been encoded so far."""

    def __init__(self) -> None:
        self._by_content: dict[Hashable, bytes] = {}
        self._by_identity: dict[Hashable, bytes] = {}
        """Spares the search of an item that the data set holds in several places."""

    def elements_of(self, dataset: Dataset, inherited_encodings: list[str]) -> _Elements:
        """Return a data set's elements, with its sequences encoded."""
        elements: _Elements = {tag: dataset[tag] if stored.is_raw else stored for tag, stored in dataset.items()}
        encodings = _own_encodings(elements) or inherited_encodings
        for tag, element in elements.items():
            if element.VR == "SQ":
                items = b"".join(self._encoded(item, encodings) for item in dataset[tag].value)
                elements[tag] = RawDataElement(
                    tag, "SQ", len(items), items, value_tell=0, is_implicit_VR=False, is_little_endian=True
                )
        return elements

    def _encoded(self, item: Dataset, encodings: list[str]) -> bytes:
        key = (*encodings, id(item))
        if key not in self._by_identity:
            self._by_identity[key] = self._encoded_elements(self.elements_of(item, encodings), encodings)
        return self._by_identity[key]

    def _encoded_elements(self, elements: _Elements, encodings: list[str]) -> bytes:
        key = (*encodings, *map(_key_of, elements.values()))
        if key not in self._by_content:
            buffer = explicit_buffer()
            write_sequence_item(buffer, _as_if_read(elements), encodings)
            self._by_content[key] = buffer.getvalue()
        return self._by_content[key]


def _key_of(element: DataElement | RawDataElement) -> Hashable:
    """Return what two elements share only if they are written alike. As numbers, 1 and 1.0 would be equal."""
    value = element.value
    return int(element.tag), element.VR, value if isinstance(value, bytes) else repr(value)


def _own_encodings(elements: _Elements) -> list[str] | None:
    declared = elements.get(_CHARACTER_SET)
    return convert_encodings(declared.value) if isinstance(declared, DataElement) else None


def _as_if_read(elements: _Elements) -> Dataset:
    """Return a data set that counts as read from such a file. Only then does pydicom copy what is encoded already."""
    dataset = Dataset(elements)
    dataset.set_original_encoding(False, True, _own_encodings(elements) or default_encoding)
    return dataset
