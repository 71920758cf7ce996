"""Scores the no-link estimate of gaps against the labels that launch times give, on captures that have them."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

import opgap
from benchmarks.speed import Line
from opgap._analysis.gaps import infer_gaps
from opgap._model.intervals import Intervals
from opgap._model.trace import END, keep_spans

CORPUS = Path(os.environ.get("OPGAP_CORPUS") or Path(__file__).parents[2] / "shared" / "corpus")


def _time(trace: opgap.Trace, kind: str, *causes: str) -> Intervals:
    spans = trace.spans.filter(pl.col("kind") == kind, pl.col("cause").is_in(causes))
    return Intervals.union(spans["start_ns"], spans.select(END).to_series())


def score(trace: opgap.Trace) -> tuple[float, float]:
    """The share of gap time, and of gaps, whose kind the estimate gets right."""
    work = trace.spans["kind"].is_in(["compute", "communication", "copy"]).to_numpy()
    blind = infer_gaps(keep_spans(replace(trace, args={}), work))
    truth = trace.spans.filter(pl.col("basis") == "inferred")
    known = replace(trace, spans=truth)
    host, queue = _time(known, "host_overhead", "launch"), _time(known, "idle", "device_queue")
    said_host, said_queue = _time(blind, "host_overhead", "unattributed"), _time(blind, "idle", "device_queue")
    right, judged = (host & said_host) | (queue & said_queue), (host | queue) & (said_host | said_queue)
    each = right.covered(judged.start, judged.end) * 2 > judged.lengths
    return right.total / judged.total, float(each.mean())


def estimate(_repeats: int) -> Iterator[Line]:
    if not CORPUS.is_dir():
        print("estimate: skipped. Point OPGAP_CORPUS at a folder of captures with launch times.")
        return
    cases = [path for vendor in ("msprof", "kineto") for path in sorted((CORPUS / vendor).iterdir()) if path.is_dir()]
    for case in cases:
        for capture in sorted(case.glob("**/rank*_ascend_pt")) or [case]:
            try:
                trace = opgap.load(capture)
            except opgap.OpgapError:
                continue
            if len(trace.devices) == 1 and trace.links.height > 20:
                time, gaps = score(trace)
                yield (
                    f"Estimate right, share of gap time: {capture.relative_to(CORPUS)}",
                    time,
                    None,
                    f"{gaps:.0%} of gaps",
                )
