"""How well burnt-in markers and text are found in a folder's upright radiographs: `python -m benchmarks.lettering DIR`.

Each is tried as it is and mirrored, and then with three lines of text drawn at seeded places and sizes.
"""

import random
import sys
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from opgnode.pipeline.detection.screening import marker_agrees
from opgnode_models.packs.lettering import load_lettering

LINES = ("DOE, JANE 1981-03-04", "Müller^Jürgen ID 73519", "Example Dental Clinic")
VERDICTS = {True: "AGREE", False: "CONTRADICT", None: "ABSENT"}
FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX)
"""OpenCV's own, which training never saw."""


def with_text(pixels, chance):
    """The pixels with each line drawn in white, and the mask of each line's ink that stands out."""
    rows, columns = pixels.shape
    drawn = pixels.copy()
    inks = []
    for line in LINES:
        ink = np.zeros_like(pixels)
        scale = chance.uniform(0.008, 0.022) * columns / 30
        origin = (chance.randrange(int(columns * 0.7)), chance.randrange(rows // 20, rows))
        cv2.putText(ink, line, origin, chance.choice(FONTS), scale, 255, max(round(2 * scale), 1), cv2.LINE_AA)
        drawn = np.maximum(drawn, ink)
        inks.append((ink > 127) & (pixels < 215))
    return drawn, [ink for ink in inks if ink.any()]


def main(folder):
    lettering = load_lettering()
    chance = random.Random(0)
    verdicts = Counter()
    seconds = []
    covered = []
    jaws_blanked = []
    for file in sorted(path for path in folder.iterdir() if path.suffix.lower() in (".png", ".jpg")):
        pixels = np.asarray(Image.open(file).convert("L"))
        for name, version in (("upright", pixels), ("mirrored", pixels[:, ::-1])):
            start = time.perf_counter()
            verdicts[name, VERDICTS[marker_agrees(version / np.float32(255), lettering)]] += 1
            seconds.append(time.perf_counter() - start)
        rows, columns = pixels.shape
        clean = lettering.find_text(pixels / np.float32(255))
        jaws_blanked.append(clean[rows // 4 : -rows // 6, columns // 5 : -columns // 5].mean())
        drawn, inks = with_text(pixels, chance)
        found = lettering.find_text(drawn / np.float32(255))
        covered += [found[ink].mean() for ink in inks]
    print(dict(sorted(verdicts.items())), f"{np.median(seconds):.3f} s each")
    print(f"{len(covered)} lines:", {share: int((np.array(covered) >= share).sum()) for share in (0.5, 0.9, 0.99)})
    print(f"blanked in clean jaws: mean {np.mean(jaws_blanked):.2%}, most {max(jaws_blanked):.2%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
