"""What a model adds to a read, against its own time in ONNX Runtime.

python -m benchmarks.own_model MODEL.onnx IMAGE...

Reads with and without the model take turns. With OMP_NUM_THREADS=1, CPU time is steady even on a busy machine.
"""

import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

from opgnode.config.experts import model_tables
from opgnode.config.loading import load_settings
from opgnode.pipeline.run import Pipeline
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.networks.onnx_runtime import open_session

ROUNDS = 9


def timed(function, *arguments, **options):
    """The result, and the CPU time that it took in milliseconds."""
    began = time.process_time()
    result = function(*arguments, **options)
    return result, (time.process_time() - began) * 1000


def read_after_networks(pipeline, radiograph, inferences):
    """Detect and report. The bundled networks' pass is given, since it is the same either way and only adds noise."""
    evidence = pipeline.detect(radiograph, prepared=PreparedImage(radiograph.film, dict(inferences)))
    return pipeline.report(evidence, lambda: radiograph)


def main(model, images):
    """Print a line for each image, and the ratio over all of them."""
    plain = Pipeline(load_settings(device="cpu"))
    networks = plain.detector.check.networks
    own = Pipeline(load_settings(device="cpu", models=model_tables([model])), networks_of=lambda _: networks)
    session = open_session(model)
    (wanted,) = session.get_inputs()
    feed = {wanted.name: np.random.default_rng(0).random(wanted.shape, np.float32)}
    totals = np.zeros(2)
    for image in images:
        radiograph = plain.open(image)
        (prepared,) = plain.prepare([radiograph])
        rounds = []
        for _ in range(ROUNDS):
            _, without_ms = timed(read_after_networks, plain, radiograph, prepared.inferences)
            report, with_ms = timed(read_after_networks, own, radiograph, prepared.inferences)
            _, bare_ms = timed(session.run, None, feed)
            rounds.append((with_ms - without_ms, bare_ms))
        added_ms, bare_ms = map(median, zip(*rounds, strict=True))
        totals += added_ms, bare_ms
        count = sum(bool(entry.model) for entry in report.audit)
        print(f"{image.name}: {count} candidates add {added_ms:.0f} ms, and the model alone takes {bare_ms:.0f} ms")
    print(f"ratio {totals[0] / totals[1]:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
