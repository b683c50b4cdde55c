"""The whole benchmark. Its figures are the keys of `opgnode bench --json`."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any

from opgnode.config.settings import Settings
from opgnode.tools.bench.node import TimedNode, timed_node
from opgnode.tools.bench.processor import describe_processor
from opgnode.tools.bench.radiographs import SIZE_PX, usable_files
from opgnode.tools.bench.reads import BASELINE_PASSES, WARM_UP_READS, Baseline, TimedReads, in_own_process
from opgnode_models.networks.devices import cores

_MOST_COMMAND_RUNS = 5
_MOST_FOURFOLD_READS = 5
_FOURFOLD_SCALE = 2


def run_benchmark(
    settings: Settings, paths: Sequence[Path], *, reads: int, burst: int, baseline: bool, say: Callable[[str], None]
) -> dict[str, Any]:
    """Time warm reads at two sizes, the baseline, a node's latency and burst, and commands from a cold start."""
    files = usable_files(paths, settings)
    if not files:
        say("Without files, a drawing is read. The check doubts it, so its networks take longer than a radiograph's.")
    figures: dict[str, Any] = {
        "size_px": SIZE_PX,
        "processor": describe_processor(),
        "cores": cores(),
        "workers": max(settings.workers, 1),
    }
    settings_json = settings.model_dump_json()
    with in_own_process(TimedReads, settings_json, files) as reader, timed_node(settings) as node:
        say("Timing reads ...")
        figures |= _time_in_turns(reader, node, reads, baseline=baseline)
        say("Timing cold starts ...")
        figures |= _time_commands(settings, reader, min(reads, _MOST_COMMAND_RUNS))
        say("Timing a burst ...")
        figures["burst"] = node.burst(reader, burst)
    say("Timing larger images ...")
    with in_own_process(TimedReads, settings_json, files, _FOURFOLD_SCALE) as reader:
        for _ in range(min(reads, _MOST_FOURFOLD_READS)):
            reader.read_next()
        figures["fourfold"] = reader.figures()
    return figures | _ratios(figures)


def _ratios(figures: dict[str, Any]) -> dict[str, float | None]:
    """Set the baseline and the node against the warm read of the same run."""
    read_s = figures["read"]["seconds"]["read"]
    baseline_s = figures["baseline_s"]
    return {
        "baseline_in_reads": baseline_s / read_s if baseline_s else None,
        "node_adds_in_reads": figures["node_adds_s"]["median"] / read_s,
        "burst_share_of_read_rate": figures["burst"]["per_minute"] / 60 * read_s,
    }


def _time_in_turns(reader: TimedReads, node: TimedNode, reads: int, *, baseline: bool) -> dict[str, Any]:
    """Time each image directly, through the node and in the baseline in turn, so that drift hits all alike."""
    node.warm_up(reader, WARM_UP_READS)
    passes_s = []
    latencies_s = []
    added_s = []
    with in_own_process(Baseline, reader.device()) if baseline else nullcontext() as detector:
        for _ in range(reads):
            if detector:
                passes_s.append(detector.time_pass())
            read_s = reader.read_next()
            latencies_s.append(node.latency_s(reader))
            added_s.append(latencies_s[-1] - read_s)
    return {
        "read": reader.figures(),
        "baseline_s": BASELINE_PASSES * mean(passes_s) if baseline else None,
        "latency_s": mean(latencies_s),
        "node_adds_s": {"median": median(added_s), "most": max(added_s)},
    }


def _time_commands(settings: Settings, reader: TimedReads, runs: int) -> dict[str, float]:
    """Time `opgnode --help`, and `opgnode read` in turns with a warm read of the same image."""
    options = ["--device", settings.device, *(["--weights", str(settings.weights)] if settings.weights else [])]
    cold_s = []
    cold_in_reads = []
    for _ in range(runs):
        read_s = reader.read_next()
        with TemporaryDirectory() as out:
            cold_s.append(_time_command(settings, "read", str(reader.source()), "--out", out, *options))
        cold_in_reads.append(cold_s[-1] / read_s)
    help_s = median(_time_command(settings, "--help") for _ in range(runs))
    return {"help_s": help_s, "cold_s": median(cold_s), "cold_in_reads": median(cold_in_reads)}


def _time_command(settings: Settings, *arguments: str) -> float:
    """Time one command. It sees none of a site's settings, which may name language models."""
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("OPGNODE_")}
    environment = inherited | {"OPGNODE_PRECISION": settings.precision}
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "opgnode", *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - began
