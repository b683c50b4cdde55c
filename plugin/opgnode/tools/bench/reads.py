"""Time warm reads, step by step, and the baseline. Each is run in a process of its own, so its memory is its own."""

import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from multiprocessing import get_context
from multiprocessing.managers import BaseManager
from pathlib import Path
from statistics import mean
from typing import Any, TypeVar

from pydicom import dcmread

from opgnode.config.language_models import Vlm
from opgnode.config.settings import Settings
from opgnode.logs import silence_libraries
from opgnode.pipeline.run import Pipeline
from opgnode.tools.bench.radiographs import endless_radiographs
from opgnode.tools.loopback import send
from opgnode_dicom.peer import Route

_Hosted = TypeVar("_Hosted", "TimedReads", "Baseline")

BASELINE_PASSES = 21
_BASELINE_SIDE_PX = 576
WARM_UP_READS = 2
STEPS = ("decode", "network", "grounding", "SR", "SEG", "overlay", "FHIR")


def peak_mb(pid: int | str = "self") -> float:
    """Return a process's peak of resident memory, as Linux has recorded it."""
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return int(peak_kib) * 1024 / 1e6


class TimedReads:
    """A warm pipeline, without language models. It also plays the X-ray unit, since it has the images."""

    def __init__(self, settings_json: str, files: Sequence[Path], scale: int = 1) -> None:
        silence_libraries()
        settings = Settings.model_validate_json(settings_json).model_copy(update={"vlm": Vlm()})
        self._seconds = defaultdict[str, float](float)
        self._pipeline = Pipeline(settings, timer=self._timing)
        self._images = endless_radiographs(files, scale)
        self._scratch = tempfile.TemporaryDirectory()
        self._finding_counts: list[int] = []
        for _ in range(WARM_UP_READS):
            self.read_next()
        self._seconds.clear()
        self._finding_counts.clear()

    def source(self) -> Path:
        """Return the file that was read last."""
        return Path(self._scratch.name, "source.dcm")

    def read_next(self) -> float:
        """Read the next image, and return the seconds from its file to the results for a PACS."""
        source = self.source()
        next(self._images).save_as(source, enforce_file_format=True)
        began = time.perf_counter()
        with self._timing("read"):
            reading = self._pipeline.read(source)
            self._pipeline.write(source.parent, reading.result_inputs(None, deflate_seg=True))
        self._finding_counts.append(len(reading.report.findings))
        return time.perf_counter() - began

    def send_last(self, route: Route) -> float:
        """Send the image that was read last, and return the moment at which that began."""
        image = dcmread(self.source())
        began = time.perf_counter()
        send(route, [image])
        return began

    def send_many(self, route: Route, count: int) -> None:
        """Send further images, in one association."""
        send(route, islice(self._images, count))

    def figures(self) -> dict[str, Any]:
        """Return the figures of the reads so far. Seconds are means, since a doubtful image costs more."""
        seconds = {step: self._seconds[step] / len(self._finding_counts) for step in (*STEPS, "read")}
        findings = mean(self._finding_counts)
        return {"seconds": seconds, "peak_mb": peak_mb(), "findings": findings, "device": self.device()}

    def device(self) -> str:
        """Return where the networks run."""
        return self._pipeline.warm_up()

    @contextmanager
    def _timing(self, step: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._seconds[step] += time.perf_counter() - began


class Baseline:
    """One of AgenTeeth's detectors, warm, in plain PyTorch. Needs the `rfdetr` extra.

    The weights are untrained, which takes the same time.
    """

    def __init__(self, device: str) -> None:
        silence_libraries()
        import torch

        from opgnode_models.packs.detr import library

        network = library().RFDETRMedium(pretrain_weights=None, device="cpu").model.model.eval().to(device)
        self._network = torch.inference_mode()(network.__call__)
        self._pixels = torch.rand(1, 3, _BASELINE_SIDE_PX, _BASELINE_SIDE_PX, device=device)
        for _ in range(WARM_UP_READS):
            self.time_pass()

    def time_pass(self) -> float:
        """Return the seconds for one of the `BASELINE_PASSES` that a radiograph takes."""
        began = time.perf_counter()
        self._network(self._pixels)["pred_logits"].cpu()
        return time.perf_counter() - began


class _Host(BaseManager):
    """Builds an object in a new process, and passes calls on to it."""


@contextmanager
def in_own_process(kind: type[_Hosted], *arguments: object) -> Iterator[_Hosted]:
    """Yield a stand-in for a `TimedReads` or a `Baseline` that lives in another process."""
    _Host.register(kind.__name__, kind)
    with _Host(ctx=get_context("spawn")) as host:
        yield getattr(host, kind.__name__)(*arguments)
