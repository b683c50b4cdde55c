"""What int8 changes: the networks' time, and each class's F1 on the validation split, with a paired interval.

python -m benchmarks.precision LABELS IMAGES
"""

import sys
import time
from pathlib import Path

import numpy as np

from opgnode.pipeline.detection.loading import load_detector
from opgnode.tools.evaluation.detectors import evaluate_image
from opgnode_models.datasets.sources import read_source
from opgnode_models.detection import is_number
from opgnode_models.evaluation.intervals import Estimate, Sums, bootstrap_weights
from opgnode_models.evaluation.matching import match_class

PRECISIONS = ("fp32", "int8")


def f1_replicates(evaluated, labels):
    """By class, F1 for the images as they are and for each resample. The tooth numbers count as one class."""
    count = len(evaluated)
    totals = {}
    for label in labels:
        matches = [match for match in match_class(evaluated, label) if not match.detection.weak]
        right = np.bincount([match.image for match in matches if match.annotation], minlength=count)
        reported = np.bincount([match.image for match in matches], minlength=count)
        labelled = [len(image.labelled(label)) for image in evaluated]
        name = "tooth numbers" if is_number(label) else label
        totals[name] = totals.get(name, 0) + np.stack([right, reported, labelled])
    weights = bootstrap_weights(count)
    return {name: Sums(*(sums @ weights.T)).f1 for name, sums in totals.items()}


def main(labels, images):
    """Read each image in both precisions in turn, and print a line for each class."""
    detectors = {precision: load_detector(device="cpu", precision=precision) for precision in PRECISIONS}
    evaluated = {precision: [] for precision in PRECISIONS}
    seconds = dict.fromkeys(PRECISIONS, 0)
    for sample in read_source(labels, {}, images):
        for precision in PRECISIONS if sample.split == "val" else ():
            began = time.perf_counter()
            evaluated[precision].append(evaluate_image(detectors[precision], sample))
            seconds[precision] += time.perf_counter() - began
    print(f"int8 takes {seconds['int8'] / seconds['fp32']:.0%} of the time of fp32")
    fp32, int8 = (f1_replicates(evaluated[precision], detectors[precision].labels) for precision in PRECISIONS)
    for name in fp32:
        change = Estimate.of(int8[name] - fp32[name])
        if change:
            low, high = change.ends
            print(f"{name:20} {fp32[name][0]:.3f} {int8[name][0]:.3f} {change.value:+.3f} ({low:+.3f} to {high:+.3f})")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
