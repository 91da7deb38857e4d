"""Timing a case. Each side has a process of its own, and they take turns.

So each has its own peak memory, and the peer none of our settings of the libraries.
"""

import multiprocessing
import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from typing import Any, NamedTuple

import torch

from svib.bench.case import ALONE, WARM_UP, Case, Settings, Side
from svib.bench.catalogue import CASES, Size
from svib.core.progress import Advance, part_of
from svib.numerics.devices import open_device, timed
from svib.numerics.precision import computing_in

OURS = "svib"

_entered: tuple[Case, Side]


class Time(NamedTuple):
    seconds: float
    floor: float
    peak_bytes: int
    result: Any


def race(name: str, settings: Settings, advance: Advance) -> Iterator[dict[str, Any]]:
    """A row for each of the case's peers. `advance` is given shares of the case."""
    with _process() as builder:
        case = builder.submit(build, name, CASES[name].size(settings), settings).result()
    times: dict[str, list[Time]] = {side: [] for side in (OURS, *case.peers)}
    with ExitStack() as stack:
        processes = {side: stack.enter_context(_process()) for side in times}
        for side, process in processes.items():
            process.submit(_enter, case, side).result()
        for round in range(settings.rounds):
            for side, process in processes.items():
                times[side].append(process.submit(_lap, round).result())
                advance(1 / settings.rounds / len(times))
    for peer in case.peers:
        yield summary(case, peer, times[OURS], times[peer])


def build(name: str, size: Size, settings: Settings) -> Case:
    open_device(settings.device)
    module, _, builder = CASES[name].builder.partition(".")
    with part_of(lambda share: None, 1):
        case: Case = getattr(import_module(f"svib.bench.{module}"), builder)(name, size, settings)
    return case


def summary(case: Case, peer: str, ours: list[Time], theirs: list[Time]) -> dict[str, Any]:
    mine, other = (sum(time.seconds for time in times) for times in (ours, theirs))
    ratios = [their.seconds / our.seconds for our, their in zip(ours, theirs, strict=True)]
    agreement = case.compare([time.result for time in ours], [time.result for time in theirs])
    settings, entry = case.settings, CASES[case.name]
    target = entry.gpu_target if settings.device == "cuda" else entry.target
    return {
        "case": case.name,
        "peer": peer,
        "ratio": other / mine,
        "ratio_low": min(ratios),
        "ratio_high": max(ratios),
        "target": target if peer == case.peers[0] and peer != ALONE else None,
        "agree": agreement.holds,
        "agreement": agreement.detail,
        "seconds": mine / len(ours),
        "peer_seconds": other / len(ours),
        "over_floor": mine / sum(time.floor for time in ours),
        "peak_gib": ours[-1].peak_bytes / 2**30,
        "peer_peak_gib": theirs[-1].peak_bytes / 2**30,
        "work": case.work,
        "heads": case.size.heads,
        "peer_heads": min(case.size.peer_heads, case.size.heads),
        "rounds": len(ours),
        "device": settings.device,
        "precision": settings.precision,
        "quick": settings.quick,
    }


def _process() -> ProcessPoolExecutor:
    context = multiprocessing.get_context("forkserver")
    # The server imports these once, and computes nothing that a fork could not inherit.
    context.set_forkserver_preload(["svib.bench.race", "svib.bench.models"])
    return ProcessPoolExecutor(1, context)


def _enter(case: Case, side: str) -> None:
    global _entered
    if side == OURS:
        open_device(case.settings.device)
    _entered = case, case.ours() if side == OURS else case.peer(side)
    _lap(WARM_UP)


def _lap(round: int) -> Time:
    case, side = _entered
    # cuDNN would otherwise give the peer TF32.
    with computing_in("float32"), part_of(lambda share: None, 1):
        lap = side(round)
        seconds, result = timed(lap.run, case.device)
        if case.device.type == "cuda":
            peak = torch.cuda.max_memory_allocated()
        else:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        return Time(seconds * lap.scale, lap.floor() if lap.floor else 0, peak, result)
