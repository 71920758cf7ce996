"""Finds the rows that `--metric` names."""

from opgap._model.comparison import Change, DeviceDiff
from opgap._model.errors import InputError, quoted
from opgap._model.text import printable

_MOST_REGIONS_OFFERED = 10
_REGION, _HOST = "region:", "host:"


def judged(devices: list[DeviceDiff], metric: str | None) -> list[tuple[Change, DeviceDiff]]:
    """The candidates for the headline."""
    if metric is None:
        mains = [(device.time_per_sample or device.latency or device.kernel_time, device) for device in devices]
        return [(change, device) for change, device in mains if change and device.in_headline]
    rows = [(name, change, device) for device in devices for name, change in _named_rows(device)]
    # A prefix may be left out, where nothing earlier in this order has the name.
    for wanted in (metric, _HOST + metric, _REGION + metric):
        found = [(change, device) for name, change, device in rows if name == wanted]
        if found:
            return found
    names = list(dict.fromkeys(name for name, _, _ in rows))
    regions = [printable(name) for name in names if name.startswith(_REGION)]
    options = ", ".join([name for name in names if not name.startswith(_REGION)] + regions[:_MOST_REGIONS_OFFERED])
    if len(regions) > _MOST_REGIONS_OFFERED:
        options += f" and {len(regions) - _MOST_REGIONS_OFFERED:,} more regions"
    raise InputError(f"the two profiles share no metric {quoted(metric)}. Use --metric with one of: {options}.")


def _named_rows(device: DeviceDiff) -> list[tuple[str, Change]]:
    whole = (
        device.latency,
        device.profiled_latency,
        device.kernel_time,
        device.time_per_sample,
        device.throughput,
        device.period,
    )
    return [
        *((change.metric, change) for change in whole if change),
        *((change.subject, change) for change in device.budget),
        *((change.metric, change) for change in device.metrics),
        *((_HOST + change.subject, change) for change in device.activities),
        *((_REGION + change.subject, change) for change in device.regions.changed),
    ]
