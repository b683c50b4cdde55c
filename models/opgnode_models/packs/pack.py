"""What the application needs of a model that detects."""

from collections.abc import Sequence
from typing import Protocol

from opgnode_models.detection import Detection
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.weights import Card


class Pack(Protocol):
    """A loaded model that detects. It keeps nothing of any image."""

    @property
    def card(self) -> Card:
        """Its name, its terms and its limits."""

    @property
    def sha256(self) -> str:
        """The digest of its weights. Empty for a hosted model, whose weights are not known."""

    @property
    def labels(self) -> Sequence[str]:
        """The classes that it is used for."""

    @property
    def remote(self) -> bool:
        """Whether the images that it is given leave this machine."""

    @property
    def marks_whole_teeth(self) -> bool:
        """Whether it reports a state, such as a filling, with the outline of the tooth that has it."""

    def prepare(self, images: Sequence[PreparedImage]) -> None:
        """Do the part of `detect` that is quicker for a batch, if there is any."""

    def detect(self, image: PreparedImage) -> list[Detection]:
        """Return the candidates, in pixels of `image`."""
