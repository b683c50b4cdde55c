"""On a node's PYTHONPATH, this doubles every broker message, kills the worker that decodes patient POISON, hangs
the one that decodes patient ENDLESS, and sets the ledger's clock off by the seconds in the file CLOCK_OFFSET_FILE.
With CHEAP_READINGS, the networks see nothing, an overlay is a thumbnail, and a report's JSON stands for its PDF."""

import copy
import itertools
import os
import signal
import time
from pathlib import Path

from kombu.transport import virtual

from opgnode.storage.ledger.database import Ledger
from opgnode.workers import broker
from opgnode_dicom import pixels

publish = virtual.Channel.basic_publish
decode = pixels.decode


def publish_twice(channel, message, *arguments, **options):
    publish(channel, copy.deepcopy(message), *arguments, **options)  # which encodes the body in place
    return publish(channel, message, *arguments, **options)


def decode_or_die(dataset):
    if dataset.PatientID == "POISON":
        os.kill(os.getpid(), signal.SIGKILL)
    if dataset.PatientID == "ENDLESS":
        sum(itertools.repeat(0))  # never lets go of the interpreter's lock
    return decode(dataset)


def wrong_time():
    return time.time() + float(Path(os.environ["CLOCK_OFFSET_FILE"]).read_text())


def make_cheap():
    from PIL import Image

    from opgnode.pipeline import results
    from opgnode.pipeline.evidence import Evidence
    from opgnode.pipeline.run import Pipeline
    from opgnode_reporting.report import Algorithm

    algorithm = Algorithm(name="test", version="1", weights="none", weights_sha256="0" * 64)
    nothing = {"algorithm": algorithm, "models": (), "detections": (), "labels": frozenset()}
    results.draw_overlay = lambda _, grey: Image.fromarray(grey[::8, ::8] * 255).convert("RGB")
    results.pdf_of = lambda report, *_: report.model_dump_json().encode()
    Pipeline.warm_up = lambda _: "cpu"
    Pipeline.prepare = lambda _, radiographs: [None] * len(radiographs)
    Pipeline.detect = lambda _, radiograph, **__: Evidence(source=radiograph.source, **nothing)


if "CLOCK_OFFSET_FILE" in os.environ:
    Ledger.__init__.__kwdefaults__["clock"] = wrong_time
broker.STAGE_TIME_LIMIT_S = int(os.environ.get("STAGE_TIME_LIMIT_S", broker.STAGE_TIME_LIMIT_S))
virtual.Channel.basic_publish = publish_twice
pixels.decode = decode_or_die
if "CHEAP_READINGS" in os.environ:  # last, since the pipeline imports what is replaced above
    make_cheap()
