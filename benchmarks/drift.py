"""How soon a unit that turns blurred, dark or mirrored is flagged, and how often a sound one is.

python -m benchmarks.drift RADIOGRAPH...     # pictures from one unit

Each picture is measured as it is and with each fault, and a simulated unit draws among those. No detector runs, so the
number of findings takes no part.
"""

import random
import sys
from statistics import median

import cv2
import numpy as np
from PIL import Image

from opgnode.jobs.drift import LEAST_USUAL_IMAGES, RECENT_IMAGES, departures, measures_of
from opgnode.pipeline.detection.screening import marker_agrees
from opgnode.pipeline.image.measures import measure_pixels
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode_dicom.conformance import Limits
from opgnode_models.geometry.exposed_field import ExposedField
from opgnode_models.packs.lettering import load_lettering
from tests.support.evidence import report_of
from tests.support.images import dicom

FAULTS = {
    "blurred": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), pixels.shape[1] / 800),
    "dim": lambda pixels: (255 * (pixels / 255) ** 1.6).astype(np.uint8),
    "dark": lambda pixels: (255 * (pixels / 255) ** 2.2).astype(np.uint8),
    "mirrored": np.fliplr,
}
UNITS = 100
SOUND_IMAGES = 300
FAULTY_IMAGES = 100
FIRST_JUDGED = LEAST_USUAL_IMAGES + RECENT_IMAGES


def read(files):
    """Return the measures of each picture, as it is and with each fault."""
    lettering = load_lettering()
    readings = {name: [] for name in ("sound", *FAULTS)}
    for file in files:
        pixels = np.asarray(Image.open(file).convert("L"))
        for name, change in {"sound": np.asarray, **FAULTS}.items():
            film = open_radiograph(dicom(change(pixels)), Limits()).film
            if name in ("sound", "mirrored") and marker_agrees(film, lettering) is False:
                readings[name].append({"withheld": True})
            else:
                readings[name].append(measures_of(report_of(pixel_measures=measure_pixels(film, ExposedField()))))
    return readings


def is_flagged(images):
    return any(departures(images))


def images_until_flagged(sound, faulty, chance):
    images = chance.choices(sound, k=chance.randint(FIRST_JUDGED, SOUND_IMAGES))
    for count in range(1, FAULTY_IMAGES):
        images.append(chance.choice(faulty))
        if is_flagged(images):
            return count
    return FAULTY_IMAGES


def simulate(readings):
    chance = random.Random(1)
    for name in FAULTS:
        counts = [images_until_flagged(readings["sound"], readings[name], chance) for _ in range(UNITS)]
        in_time = sum(count <= 30 for count in counts)
        print(f"{name}: {in_time} of {UNITS} within 30 images; median {median(counts):.0f}, most {max(counts)}")
    units = [chance.choices(readings["sound"], k=SOUND_IMAGES) for _ in range(UNITS)]
    flags = [is_flagged(images[:count]) for images in units for count in range(FIRST_JUDGED, SOUND_IMAGES)]
    print(f"sound: flagged at {sum(flags)} of {len(flags)} images")


if __name__ == "__main__":
    simulate(read(sys.argv[1:]))
