import pytest

from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.detection import PERMANENT
from opgnode_models.training.run import Stage
from tests.support.labels import SIZE, diamond, picture, write_picture


@pytest.fixture
def left_molar(tmp_path):
    """A sample that is labelled for tooth numbers alone, and has one tooth: 36."""
    box_px = (400, 180, 440, 240)
    tooth = Annotation.from_pixels("36", box_px, [diamond(*box_px)], SIZE)
    file = write_picture(tmp_path / "molar.png", picture(1))
    return Sample(id="set/molar", file=file, known=PERMANENT, objects=[tooth])


@pytest.fixture
def stage(tmp_path):
    """Makes a stage on the CPU that reports no progress."""

    def make(steps, learning_rate):
        return Stage("test", steps, learning_rate, tmp_path / "test.pt", "cpu", lambda *_: None)

    return make
