"""A system that takes HL7 v2 results: `message` fits one to it, `mllp` carries it, and `acknowledgement` is read."""

from opgnode.delivery.hl7.destination import Hl7Destination

__all__ = ["Hl7Destination"]
