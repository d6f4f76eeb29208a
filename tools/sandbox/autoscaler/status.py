"""The ConfigMap in which the autoscaler tells how each group is doing."""

import json
import textwrap
from collections.abc import Iterator
from datetime import UTC, datetime

from . import Record
from .clients import Client, Failed

_NAME = "cluster-autoscaler-status"
_CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"


def _yaml(record: Record) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield f"{key}:"
            yield from (f"  {line}" for line in _yaml(value))
        elif isinstance(value, list):
            yield f"{key}:"
            for item in value:
                yield from (("  " if number else "- ") + line for number, line in enumerate(_yaml(item)))
        else:
            # Upstream folds a long text too, so only a YAML parser reads it whole.
            line = f"{key}: {value if str(value).isalpha() else json.dumps(value)}"
            yield from textwrap.wrap(line, 76, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def write(kubernetes: Client, groups: list[Record], now: float) -> None:
    time = f"{datetime.fromtimestamp(now, UTC):%F %T.%f} +0000 UTC"
    grows = any(group["scaleUp"]["status"] == "InProgress" for group in groups)
    whole = {"health": {"status": "Healthy"}, "scaleUp": {"status": "InProgress" if grows else "NoActivity"}}
    status = {"time": time, "autoscalerStatus": "Running", "clusterWide": whole, "nodeGroups": groups}
    data = {"status": "".join(f"{line}\n" for line in _yaml(status))}
    try:
        found = kubernetes.call("GET", f"{_CONFIG_MAPS}/{_NAME}")
    except Failed as error:
        if error.status != 404:
            raise
        found = {}
    metadata = found.get("metadata", {"name": _NAME})
    metadata.setdefault("annotations", {})["cluster-autoscaler.kubernetes.io/last-updated"] = time
    method, path = ("PUT", f"{_CONFIG_MAPS}/{_NAME}") if found else ("POST", _CONFIG_MAPS)
    kubernetes.call(method, path, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
