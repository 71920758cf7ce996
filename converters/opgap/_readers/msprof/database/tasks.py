"""The database's device tasks and collectives, with their arguments."""

import re

import polars as pl

from opgap._model.frames import has_values
from opgap._model.trace import TEXT
from opgap._readers.msprof.activity import UNNAMED
from opgap._readers.msprof.arguments import argument_name, normalize_arguments
from opgap._readers.msprof.classification import classify, tells_cores_apart
from opgap._readers.msprof.database.connection import Database

_ID_COLUMNS = ("streamId", "taskId", "modelId", "connectionId", "globalTaskId")
_BLOCK_COLUMNS = ("blockDim", "blockNum", "mixBlockDim", "mixBlockNum")
_TENSOR_COLUMNS = ("inputShapes", "inputDataTypes", "inputFormats", "outputShapes", "outputDataTypes", "outputFormats")
_KERNEL_COLUMNS = (*_BLOCK_COLUMNS, *_TENSOR_COLUMNS)
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


def read_tasks(database: Database) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every task and collective, and their arguments row for row."""
    tasks = _tasks_with_kernel_details(database)
    told_apart = tells_cores_apart(tasks["task_type"], [])
    kernels = classify(tasks.filter(pl.col("is_kernel")), all_kernels=True, cores_told_apart=told_apart)
    others = classify(tasks.filter(pl.col("is_kernel").is_null()), all_kernels=False, cores_told_apart=told_apart)
    # As in the vendor's own sums, only a task that has a row in COMPUTE_TASK_INFO is a kernel.
    others = others.with_columns(pl.col("kind").replace({"compute": "group", "communication": "group"}))
    collectives = classify(_collectives(database, tasks), all_kernels=True, cores_told_apart=told_apart)
    tasks = pl.concat([kernels, others, collectives], how="diagonal").with_columns(
        device=pl.col("deviceId").cast(pl.Int32, strict=False),
        stream=pl.col("streamId").cast(pl.Int32, strict=False),
        model="modelId",
        task="taskId",
    )
    return tasks, _arguments(database, tasks)


def _tasks_with_kernel_details(database: Database) -> pl.DataFrame:
    tasks = database.read_timed("TASK", "taskType", "deviceId", *_ID_COLUMNS)
    details = (
        database.read("COMPUTE_TASK_INFO", "globalTaskId", "name", "opType", "taskType", *_KERNEL_COLUMNS)
        .rename({"taskType": "task_type", "opType": "op_type"})
        .unique("globalTaskId", keep="first")
        .with_columns(is_kernel=True)
    )
    tasks = tasks.join(details, on="globalTaskId", how="left", maintain_order="left")
    return tasks.with_columns(name=pl.coalesce("name", "taskType", pl.lit(UNNAMED, TEXT)))


def _collectives(database: Database, tasks: pl.DataFrame) -> pl.DataFrame:
    collectives = database.read_timed(
        "COMMUNICATION_OP", "opName", "opType", "connectionId", "deviceId", "groupName", "count"
    )
    # A collective that names no device is on that of its tasks.
    devices = tasks.select("connectionId", task_device="deviceId").unique("connectionId", keep="first")
    return collectives.join(devices, on="connectionId", how="left", maintain_order="left").with_columns(
        deviceId=pl.coalesce("deviceId", "task_device"),
        name=pl.col("opName").fill_null(UNNAMED),
        op_type="opType",
        task_type=pl.lit("HCCL", TEXT),
    )


def _arguments(database: Database, tasks: pl.DataFrame) -> pl.DataFrame:
    args = tasks.select(*_ID_COLUMNS, "task_type", "groupName", "count", *_KERNEL_COLUMNS)
    args = _with_metrics(database, args, tasks)
    if has_values(args["blockNum"]):
        # Versions that have blockNum use these two for something else.
        args = args.drop("blockDim", "mixBlockDim")
    named = {argument_name(_WORD_BOUNDARY.sub("_", column.name)): column for column in args if has_values(column)}
    if named:
        args = pl.DataFrame(named)
    return normalize_arguments(args, tasks["task_type"] == "AI_VECTOR_CORE")


def _with_metrics(database: Database, args: pl.DataFrame, tasks: pl.DataFrame) -> pl.DataFrame:
    """Adds a column for each hardware counter."""
    metrics = database.query("TASK_PMU_INFO", {"globalTaskId": pl.Int64(), "name": pl.Int64(), "value": pl.Float64()})
    names = database.text(metrics["name"]).cast(pl.String).str.replace("_time$", "_time_ns")
    metrics = metrics.with_columns(names).drop_nulls("name")
    if not metrics.height:
        return args
    # All replays of a graph's task share its id, and their values are listed in order of time.
    key = ["globalTaskId", "replay"]
    metrics = metrics.with_columns(replay=pl.int_range(pl.len()).over("globalTaskId", "name"))
    by_task = metrics.pivot("name", index=key, values="value")
    replay = tasks.select(pl.col("start_ns").rank("ordinal").over("globalTaskId").cast(pl.Int64) - 1).to_series()
    return args.with_columns(replay=replay).join(by_task, on=key, how="left", maintain_order="left").drop("replay")
