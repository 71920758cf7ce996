"""Findings about time in which the device waits: for the host, for its next run, or for other ranks."""

from collections.abc import Iterator

import numpy as np

from opgap._analysis.budget import by_kind, kind_of
from opgap._analysis.findings import thresholds
from opgap._analysis.findings.case import Case
from opgap._analysis.gap_rules import DISPATCH_NS
from opgap._model import units
from opgap._model.summary import Collectives, Finding
from opgap._model.vocabulary import CAUSE_MEANINGS, KIND_TITLES


def host_bound(case: Case) -> Iterator[Finding]:
    # Warm-up and changed shapes have findings of their own.
    causes = {
        part: time
        for part, time in case.parts.items()
        if kind_of(part) == "host_overhead" and part not in ("warmup", "shape_change")
    }
    if case.ledger.device.profiler_in_gaps and "dispatch" in causes:
        # The profiler's cost varies, so what it leaves of a short gap may be its own too.
        pieces = case.arrays.dur[case.gaps("dispatch")]
        doubtful = np.maximum(pieces[pieces <= thresholds.PROFILER_NOISE_NS] - DISPATCH_NS, 0)
        causes["dispatch"] = max(causes["dispatch"] - int(doubtful.sum()), 0)
    overhead = sum(causes.values())
    if not overhead or overhead < max(
        thresholds.HOST_SHARE * case.time, thresholds.HOST_FLOOR_NS * max(case.run_count, 1)
    ):
        return
    cause = max(causes, key=causes.__getitem__)
    start, end = case.longest(case.gaps(cause))
    if case.run_count > 1 and overhead - (end - start) < thresholds.HOST_REST_SHARE * (case.time - (end - start)):
        return  # one hiccup, not the rule
    guess = units.tilde(case.ledger.estimated.get(cause))
    message = (
        f"Host overhead is {guess}{units.share(overhead, case.time)} of {case.scope} ({guess}{case.each(overhead)}). "
    )
    if cause == "unattributed":
        message += "Its cause is unknown: the profile does not say what the host did."
    else:
        message += f"The main cause is {cause} ({units.share(causes[cause], overhead)} of it): {CAUSE_MEANINGS[cause]}."
    if case.ledger.device.means:
        message += " These are means, so warm-up and changed input shapes count too."
    if not case.run_count:
        one = f"One gap of {units.duration(end - start)} is most of it. " if 2 * (end - start) > overhead else ""
        message += f" {one}With no runs marked, start-up and pauses between inferences count too."
    topic = "host-edges" if cause in ("setup", "teardown") and not case.has_accelerator else cause
    yield case.finding("host-bound", message, overhead, (start, end), topic=topic, estimated=bool(guess))


def starved(case: Case) -> Iterator[Finding]:
    ledger = case.ledger
    idle = ledger.total.get("between_runs", 0)
    if case.run_count < 1 or len(ledger.runs) < 2:
        return
    if idle < max(thresholds.STARVED_SHARE * ledger.window_ns, thresholds.STARVED_FLOOR_NS):
        return
    steady = np.flatnonzero(case.steady)
    usual = steady[np.argsort(ledger.run_windows[steady])[len(steady) // 2]]

    def shares(parts: dict[str, int]) -> str:
        budget = by_kind(parts)
        whole = sum(budget.values())
        return ", ".join(
            f"{units.share(time, whole)} {KIND_TITLES[kind].lower()}"
            for kind, time in budget.items()
            if time >= whole / 200
        )

    guess = units.tilde(ledger.estimated.get("between_runs"))
    message = (
        f"The device sits idle between runs for {guess}{units.duration(idle)}, "
        f"{units.share(idle, ledger.window_ns)} of the window. "
        f"Run {ledger.runs.number[usual]} alone is "
        f"{shares({part: int(times[usual]) for part, times in ledger.by_run.items()})}; "
        f"the whole is {shares(ledger.total)}."
    )
    yield case.finding(
        "starved", message, idle, case.longest(case.gaps("between_runs")), recurs=False, estimated=bool(guess)
    )


def exposed_communication(case: Case) -> Iterator[Finding]:
    exposed = case.parts.get("communication", 0)
    if not exposed or exposed < thresholds.COMMUNICATION_SHARE * case.time:
        return
    calls = case.operators.filter(kind="communication")
    message = (
        f"Collectives with no compute beside them take {units.share(exposed, case.time)} of {case.scope} "
        f"({case.each(exposed)})."
    )
    yield case.finding("exposed-communication", message, exposed, case.longest(calls["id"].to_numpy()))


def straggler(case: Case, collectives: Collectives | None) -> Iterator[Finding]:
    if collectives is None or (late := collectives.arrivals[0]).device != case.ledger.device.name:
        return
    waited = sum(arrival.delay_ns for arrival in collectives.arrivals)
    # A delay that the alignment's own error could explain proves nothing.
    error = (case.trace.alignment.error_ns or 0) * late.last if case.trace.alignment else 0
    if late.delay_ns > max(
        thresholds.STRAGGLER_SHARE * case.ledger.window_ns, thresholds.STRAGGLER_BLAME * waited, error
    ):
        yield case.finding("straggler", collectives.message, late.delay_ns, (late.start_ns, late.end_ns), recurs=False)
