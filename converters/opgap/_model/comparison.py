"""The shape of a diff, as `diff --json` prints it. The descriptions become its JSON Schema."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from opgap._model.summary import SCHEMA_VERSION

Conclusion = Literal["better", "worse", "same", "cannot tell"]
Gate = Literal["passed", "failed", "cannot tell"]


class Change(Struct, kw_only=True):
    """One quantity, before and after. Each side is the median of its samples, or a ratio's mean by time."""

    subject: str
    metric: str
    unit: str
    before: float
    after: float
    change: Annotated[float | None, Meta(description="After over before, less 1. Null if before is 0.")]
    noise: Annotated[float | None, Meta(description="Run-to-run noise, in the same unit. Null if unknown.")]
    within_noise: Annotated[bool | None, Meta(description="Null where a side has one sample.")]
    verdict: Literal["better", "worse", "same"]
    estimated: bool = False
    low: Annotated[float | None, Meta(description="The low end of the change's interval. Null if unknown.")] = None
    high: Annotated[float | None, Meta(description="Its high end. Null if unknown or unbounded.")] = None
    conclusion: Annotated[Conclusion, Meta(description="What the interval shows.")] = "cannot tell"
    recordings: Annotated[tuple[int, int], Meta(description="Or rounds, before and after.")] = (1, 1)
    paired: Annotated[bool, Meta(description="The change is the median of interleaved rounds' changes.")] = False


MatchedBy = Literal["name", "graph", "type"]


class Node(Struct, kw_only=True):
    """An operator of one side."""

    name: str
    op_type: str


class OperatorChange(Change, kw_only=True):
    """The time of the operators that do one part of the model's work. Each side lists its slowest first."""

    matched_by: Annotated[
        MatchedBy, Meta(description="graph: a node was added for its place in the graph. type: only the types agree.")
    ]
    before_nodes: list[Node]
    after_nodes: list[Node]
    type_changed: Annotated[bool, Meta(description="The same work is done by operators of other types.")]


class Unmatched(Struct, kw_only=True):
    """An operator or a region that only one side has."""

    name: str
    op_type: str
    time_ns: Annotated[int, Meta(description="A median, on the same basis as those that both sides have.")]


class Operators(Struct, kw_only=True):
    """Operator time for each steady run, or for each call."""

    by_name: Annotated[tuple[float, float], Meta(description="The share of time matched by name, before and after.")]
    by_type: Annotated[tuple[float, float], Meta(description="The share that could only be matched by type.")]
    changed: Annotated[list[OperatorChange], Meta(description="All that were matched, the largest difference first.")]
    added: list[Unmatched]
    gone: list[Unmatched]


class Regions(Struct, kw_only=True):
    """The user's named regions: the median of each one's calls after the warm-up."""

    changed: Annotated[list[Change], Meta(description="All that both sides have, the largest difference first.")] = []
    calls: Annotated[dict[str, tuple[int, int]], Meta(description="Of each of those, before and after.")] = {}
    added: list[Unmatched] = []
    gone: list[Unmatched] = []


class Outcome(Struct, kw_only=True):
    """What became of a finding."""

    id: str
    subject: str
    status: Literal["resolved", "remains", "new"]
    message: str
    predicted_saving_ns: int | None
    real_saving_ns: Annotated[int | None, Meta(description="Of all changes together, for the same amount of work.")]
    per_run: Annotated[bool, Meta(description="The savings are for one run, and not for the whole profile.")] = False


class DeviceDiff(Struct, kw_only=True):
    """One device against its counterpart. All is of the profiled runs, but for what `unprofiled_runs` names."""

    before: str
    after: str
    basis: Literal["steady run", "mean inference", "kernel call"]
    runs: tuple[int, int]
    run_class: Annotated[str | None, Meta(description="Where runs have classes, each has an entry.")] = None
    latency: Change | None
    kernel_time: Annotated[Change | None, Meta(description="With no runs: the sum of one mean call of each operator.")]
    time_per_sample: Change | None
    throughput: Change | None
    budget: list[Change]
    operators: Operators
    scopes: Annotated[list[Change], Meta(description="With --by scope: each layer, the largest difference first.")] = []
    metrics: list[Change]
    findings: list[Outcome]
    unprofiled_runs: Annotated[
        tuple[int, int] | None, Meta(description="If given, latency, time_per_sample and throughput are of these.")
    ] = None
    profiled_latency: Annotated[Change | None, Meta(description="Where latency is of unprofiled runs.")] = None
    period: Annotated[Change | None, Meta(description="From the start of a run to the start of the next.")] = None
    activities: Annotated[
        list[Change], Meta(description="Host time: for each period, if there is one, else as the budget.")
    ] = []
    regions: Annotated[Regions, Meta(description="A source's regions stand under its first device.")] = field(
        default_factory=Regions
    )
    types_without_metrics: Annotated[int, Meta(description="The lesser types, whose metrics were not compared.")] = 0
    in_headline: Annotated[bool, Meta(description="False for mean times that break down another device's runs.")] = True


class Side(Struct, kw_only=True):
    """One of the two inputs."""

    label: str
    format: str
    notes: list[str] = []
    settings: dict[str, str] = {}
    recordings: Annotated[int, Meta(description="With several, the other keys describe the first.")] = 1


class Setting(Struct, kw_only=True):
    """A setting that differs. Null where a side does not state it."""

    name: str
    before: str | None
    after: str | None


class DiffData(Struct, kw_only=True):
    """What `opgap diff --json` prints."""

    schema_version: int = SCHEMA_VERSION
    before: Side
    after: Side
    headline: Annotated[Change, Meta(description="What --fail-above judges: the worst of the devices or models.")]
    headline_class: Annotated[str | None, Meta(description="The class of runs that the headline is of.")] = None
    failed: Annotated[bool, Meta(description="The headline is worse by more than --fail-above.")] = False
    gate: Annotated[Gate | None, Meta(description="The headline against --fail-above. Null without it.")] = None
    confidence: Annotated[float, Meta(description="That of every interval.")] = 0.95
    advice: Annotated[str | None, Meta(description="What to record, if the headline or gate cannot tell.")] = None
    devices: list[DeviceDiff] = []
    benchmarks: Annotated[list[Change], Meta(description="For Google Benchmark results: each shared model.")] = []
    settings: list[Setting] = []
    only_before: list[str] = []
    only_after: list[str] = []
    warnings: list[str] = []
