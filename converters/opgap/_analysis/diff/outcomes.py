"""What became of each finding, and what was really saved."""

import numpy as np

from opgap._analysis.diff.changes import SAME_WITHIN
from opgap._analysis.diff.sides import DeviceSide
from opgap._model.comparison import Change, Outcome
from opgap._model.operator_types import common_type
from opgap._model.summary import Finding

_KIND_OF_FINDING = {
    "host-bound": "host_overhead",
    "unexplained-latency": "host_overhead",
    "exposed-communication": "communication",
}


def outcomes(old: DeviceSide, new: DeviceSide, main: Change, scale: float) -> list[Outcome]:
    """`main` is the change in latency or kernel time. Times after, multiplied by `scale`, are for the same work."""
    ratio = main.after * scale / main.before if main.before else 1

    def real(finding: Finding) -> float:
        if not old.per_run:
            return int(old.calls["dur_ns"].sum()) * (1 - ratio)
        if finding.saving_per_run_ns is not None:
            return float(np.median(old.latencies[old.steady])) * (1 - ratio)
        if finding.id == "warmup":
            return float(old.latencies[0] - new.latencies[0])
        # The rest do not recur in each run, so they are judged over all runs, scaled to as many.
        before, after = (_one_off_cost(side, finding.id) for side in (old, new))
        return before - after * len(old.steady) / len(new.steady)

    later = list(new.findings)
    known = []
    for finding in old.findings:
        still = _successor(finding, later)
        if still:
            later.remove(still)
        predicted = (
            finding.saving_per_run_ns if old.per_run and finding.saving_per_run_ns is not None else finding.saving_ns
        )
        known.append(
            Outcome(
                id=finding.id,
                subject=finding.subject,
                status="remains" if still or _costs_as_much(finding, old, new, scale) else "resolved",
                message=(still or finding).message,
                predicted_saving_ns=predicted,
                real_saving_ns=round(real(finding)),
                per_run=old.per_run and finding.saving_per_run_ns is not None,
            )
        )
    return known + [
        Outcome(
            id=f.id, subject=f.subject, status="new", message=f.message, predicted_saving_ns=None, real_saving_ns=None
        )
        for f in later
    ]


def _successor(finding: Finding, later: list[Finding]) -> Finding | None:
    """The same finding afterwards. A hot MatMul is not resolved by becoming a hot Gemm."""
    of_its_rule = [one for one in later if one.id == finding.id]
    same = [one for one in of_its_rule if one.subject == finding.subject]
    renamed = [one for one in of_its_rule if common_type(one.subject or "") == common_type(finding.subject or "")]
    return next(iter(same + renamed), None)


def _costs_as_much(finding: Finding, old: DeviceSide, new: DeviceSide, scale: float) -> bool:
    """A finding that goes by a share also ends when the rest grows, which resolves nothing."""
    if finding.id in _KIND_OF_FINDING:
        kind = _KIND_OF_FINDING[finding.id]
        before, after = (float(np.median(side.budget(kind)[0].samples)) for side in (old, new))
    elif finding.id == "hot-operator":
        types = {common_type(one.op_type) for one in old.operators if finding.subject in (one.name, one.op_type)}
        before, after = (
            sum(one.time_ns for one in side.operators if common_type(one.op_type) in types) for side in (old, new)
        )
    else:
        return False
    return after * scale > (1 - SAME_WITHIN) * before


def _one_off_cost(side: DeviceSide, finding: str) -> float:
    if finding == "starved":
        return side.analysis.budget.total.get("between_runs", 0)
    if finding in ("slow-run", "shape-change"):
        steady = side.latencies[side.steady]
        return float(np.maximum(steady - np.median(steady), 0).sum())
    return side.analysis.budget.window_ns
