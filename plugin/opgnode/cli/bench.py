"""`opgnode bench`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from opgnode.cli import options
from opgnode.cli.terminal import complain, err, say


def bench(
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FILE...]",
            help="Radiographs or folders. Up to 50 are used, at full size.",
            show_default="a drawing",
        ),
    ] = None,
    reads: Annotated[int, Option(min=1, help="How many warm reads each mean is of.")] = 15,
    burst: Annotated[int, Option(min=1, help="How many images are sent at once. Each takes 20 MB of disk.")] = 50,
    baseline: Annotated[bool, Option(help="Time AgenTeeth's 21 RF-DETR passes too.")] = True,
    device: options.Device = None,
    workers: Annotated[int | None, Option(min=1, help="Of the node.", show_default="1")] = None,
    weights: options.Weights = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Time reads, a node's latency and a burst on this machine. It sends nothing to a site's PACS or EHR."""
    from opgnode.extras import has_extra, missing_extra_message
    from opgnode.tools.bench.run import run_benchmark

    settings = options.settings_from(config, weights=weights, device=device, workers=workers)
    options.mention_unused_gpu(settings)
    if baseline and not has_extra("rfdetr"):
        complain(missing_extra_message("rfdetr", "no baseline: timing it"))
        baseline = False
    figures = run_benchmark(settings, files or [], reads=reads, burst=burst, baseline=baseline, say=err.print)
    if as_json:
        say(json.dumps(figures))
        return
    for line in (*_read_lines(figures), *_node_lines(figures)):
        say(line)


def _read_lines(figures: dict[str, Any]) -> Iterator[str]:
    read = figures["read"]
    read_s = read["seconds"]["read"]
    width, height = figures["size_px"]
    processor = figures["processor"]
    yield f"{processor['name']}, {'with' if processor['vnni'] else 'without'} VNNI"
    yield (
        f"{width}x{height} pixels, {read['findings']:.0f} findings; {read['device']}, {figures['cores']} cores, "
        f"{figures['workers']} worker(s)"
    )
    for step, seconds in read["seconds"].items():
        if step != "read":
            yield f"  {step:16}{seconds:6.3f} s"
    yield f"Warm read         {read_s:6.3f} s, peak {read['peak_mb']:.0f} MB"
    baseline_s = figures["baseline_s"]
    if baseline_s:
        yield f"Baseline          {baseline_s:6.3f} s: the read is {figures['baseline_in_reads']:.1f} times as fast"
    fourfold_s = figures["fourfold"]["seconds"]["read"]
    memory_ratio = figures["fourfold"]["peak_mb"] / read["peak_mb"]
    yield f"4x the pixels     {fourfold_s:6.3f} s: {fourfold_s / read_s:.1f}x the time, {memory_ratio:.1f}x the memory"


def _node_lines(figures: dict[str, Any]) -> Iterator[str]:
    burst = figures["burst"]
    rate = burst["per_minute"]
    adds_s = figures["node_adds_s"]
    yield (
        f"C-STORE to last   {figures['latency_s']:6.3f} s: the node adds {adds_s['median']:.2f} s to an image, or "
        f"{figures['node_adds_in_reads']:.2f} warm reads, and {adds_s['most']:.2f} s at most"
    )
    share = figures["burst_share_of_read_rate"]
    yield f"Burst of {burst['images']:<9}{rate:6.1f} a minute: {share:.0%} of the single-read rate"
    parts = ", ".join(f"{part} {seconds:.2f}" for part, seconds in burst["cpu_s_each"].items())
    yield f"CPU s an image    {parts}"
    yield (
        f"Whole node        {burst['node_peak_mb']:6.0f} MB at most; {burst['node_early_mb']:.0f} early in the burst, "
        f"{burst['node_late_mb']:.0f} late"
    )
    yield f"Largest worker    {burst['worker_peak_mb']:6.0f} MB at its peak"
    yield f"Spool             {burst['spool_mb_each']:6.1f} MB an image"
    yield f"opgnode read      {figures['cold_s']:6.3f} s from a cold start: {figures['cold_in_reads']:.1f} warm reads"
    yield f"opgnode --help    {figures['help_s']:6.3f} s"
