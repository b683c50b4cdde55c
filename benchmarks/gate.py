"""What the panoramic check makes of a folder of pictures: `python -m benchmarks.gate FOLDER [--alter]`.

Each picture is also stretched to 2:1, so that its shape does not give it away. `--alter` is for real panoramics.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from opgnode.errors import UnsuitableImage
from opgnode.pipeline.detection.loading import load_detector
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode_dicom.conformance import Limits
from opgnode_dicom.pictures import wrap_pixels

SIZE_PX = (2000, 1000)
UNALTERED = {"as it is": lambda pixels: pixels}
ALTERED = {
    "upside down": np.flipud,
    "inverted": np.invert,
    "a bitewing's field": lambda pixels: pixels[330:750, 400:960],
}


def outcome(detector, pixels):
    """Whether the picture is read, withheld or skipped."""
    stretched = np.asarray(Image.fromarray(pixels).resize(SIZE_PX))
    try:
        evidence = detector.detect(open_radiograph(wrap_pixels(stretched), Limits()))
    except UnsuitableImage:
        return "skipped"
    return "withheld" if evidence.withheld else "read"


def main():
    """Print a count of the outcomes for each alteration."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--alter", action="store_true")
    arguments = parser.parse_args()

    detector = load_detector()
    files = [file for file in sorted(arguments.folder.iterdir()) if file.suffix in (".png", ".jpg")]
    images = [np.asarray(Image.open(file).convert("L").resize(SIZE_PX)) for file in files]
    alterations = UNALTERED | ALTERED if arguments.alter else UNALTERED
    for name, alter in alterations.items():
        outcomes = Counter(outcome(detector, alter(image)) for image in images)
        print(f"{name:20}", dict(outcomes), flush=True)


if __name__ == "__main__":
    main()
