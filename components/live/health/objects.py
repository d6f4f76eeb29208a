"""Compares the add-ons' objects with what Pulumi applied."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from ..access import Applied, identity
from ..membership.api import Api, Json
from ..membership.picture import Unknown

_KEEPS_EMPTY = re.compile(r"\.(labels|nodeSelector|securityContext)\.")  # elsewhere the API may drop "", 0 and false


def difference(wanted: Any, live: Any, path: str = "") -> str:
    """Names the first field that has another value. As in a server-side apply, fields that others added don't count."""
    if isinstance(wanted, dict) and isinstance(live or {}, dict):
        ours = (key for key in wanted if not key.startswith("pulumi.com/"))
        return next(filter(None, (difference(wanted[key], (live or {}).get(key), f"{path}.{key}") for key in ours)), "")
    if isinstance(wanted, list) and wanted and isinstance(wanted[0], dict) and isinstance(live, list) and live:
        for item in wanted:
            if all(differences := [difference(item, other, path) for other in live]):
                return max(differences, key=len)
        return ""
    is_dropped = not (wanted or live) and not (wanted in ("", 0) and _KEEPS_EMPTY.search(path))
    return "" if wanted == live or is_dropped else path.removeprefix(".")


def _as_stored(manifest: Json) -> Json:
    if "stringData" not in manifest:
        return manifest
    data = {key: b64encode(text.encode()).decode() for key, text in manifest["stringData"].items()}
    return {**manifest, "stringData": None, "data": data}


def as_list(manifests: Sequence[Json]) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})


async def drifted(api: Api, objects: Sequence[Applied]) -> list[tuple[Applied, str | None]] | Unknown:
    """Returns each object that differs, with its first such field. None stands for one that is missing."""
    if not objects:
        return []
    names = []
    for one in objects:
        kind, namespace, name = one.identity
        metadata = {"namespace": namespace, "name": name}
        names.append({"apiVersion": one.manifest["apiVersion"], "kind": kind, "metadata": metadata})
    answer = await api.kubectl("get", "-f", "-", "--ignore-not-found", "-o", "json", stdin=as_list(names))
    if not answer.succeeded:
        return Unknown(f"The API did not show the add-ons' objects: {answer.reason}")
    found = json.loads(answer.stdout or '{"items": []}')
    live = {identity(item): item for item in found.get("items", [found])}
    drift: list[tuple[Applied, str | None]] = []
    for one in objects:
        if one.identity not in live:
            drift.append((one, None))
        elif field := difference(_as_stored(one.manifest), live[one.identity]):
            drift.append((one, field))
    return drift
