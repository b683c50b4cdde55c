"""How soon a unit that turns blurred, dark or mirrored is flagged, and how often a sound one is.

python -m benchmarks.drift RADIOGRAPH...     # pictures from one unit

Each picture is read once as it is and once with each fault. A simulated unit then draws among those readings.
"""

import random
import sys
from statistics import median

import cv2
import numpy as np
from PIL import Image

from opgnode.config.settings import Settings
from opgnode.jobs.drift import LEAST_USUAL_IMAGES, RECENT_IMAGES, departures, measures_of
from opgnode.pipeline.run import Pipeline
from tests.support.images import dicom

FAULTS = {
    "blurred": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), pixels.shape[1] / 800),
    "dark": lambda pixels: (255 * (pixels / 255) ** 1.6).astype(np.uint8),
    "mirrored": np.fliplr,
}
UNITS = 200
SOUND_IMAGES = 300
FAULTY_IMAGES = 100
FIRST_JUDGED = LEAST_USUAL_IMAGES + RECENT_IMAGES


def read(files):
    """Return the measures of each picture, as it is and with each fault."""
    pipeline = Pipeline(Settings())
    pictures = [np.asarray(Image.open(file).convert("L")) for file in files]
    return {
        name: [measures_of(pipeline.read(dicom(change(pixels))).report) for pixels in pictures]
        for name, change in {"sound": np.asarray, **FAULTS}.items()
    }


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
