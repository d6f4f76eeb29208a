"""Reads who set which field of an object, from its `managedFields`, and undoes what Keelyard set."""

import copy
import json
from typing import Any

from ...addons.files import Manifest
from .files import overlaid

APPLIER = "keelyard"  # the field manager of what the manifests say
EDITOR = "keelyard-apps"  # and that of what the steps around them change

Fields = dict[str, Any]  # a FieldsV1: `f:NAME` is a key of a map, and `k:{...}` an item of a list
_ABSENT: Any = object()


def _is_ours(entry: Manifest) -> bool:
    return (entry.get("manager"), entry.get("operation")) == (APPLIER, "Apply")


def _entries(live: Manifest) -> list[Manifest]:
    return list(live["metadata"].get("managedFields", ()))


def is_applied(live: Manifest) -> bool:
    """Says whether a manifest has been applied to it."""
    return any(map(_is_ours, _entries(live)))


def looks_made(live: Manifest) -> bool:
    """Says whether applying a manifest made it. This is for objects of which an earlier release kept no note.

    An entry has the time of its manager's last change. So after an edit, the only sign is that nobody else has a part.
    """
    times = [entry.get("time") for entry in _entries(live) if _is_ours(entry)]
    if not times:
        return False
    if times[0] and times[0] <= live["metadata"]["creationTimestamp"]:
        return True
    return all(_is_ours(entry) or entry["manager"] == EDITOR or "subresource" in entry for entry in _entries(live))


def content(live: Manifest) -> Manifest:
    """Returns what a manifest can have changed in it."""
    metadata = {key: value for key, value in live["metadata"].items() if key in ("labels", "annotations", "finalizers")}
    return {key: value for key, value in live.items() if key != "status"} | {"metadata": metadata}


def _item(items: list[Any], key: Manifest) -> Any:
    return next((item for item in items if key.items() <= item.items()), _ABSENT)


def _reverted_map(live: Manifest, original: Any, ours: Fields, theirs: Fields) -> Any:
    before = original if isinstance(original, dict) else {}
    result = {}
    for key in {**live, **before}:
        name = f"f:{key}"
        now, earlier = live.get(key, _ABSENT), before.get(key, _ABSENT)
        if name in ours:
            value = _reverted(now, earlier, ours[name], theirs.get(name, {}))
        else:  # a field without a manager is a default, or one that the manifest has displaced
            value = now if name in theirs and now is not _ABSENT else earlier
        if value is not _ABSENT:
            result[key] = value
    return result or (_ABSENT if original is _ABSENT else {})


def _reverted_items(live: list[Any], original: Any, ours: Fields, theirs: Fields) -> list[Any]:
    """Reverts a list whose items have keys, such as containers by their names."""
    before = [] if original is _ABSENT else original
    keys = {name: json.loads(name[2:]) for name in ours if name.startswith("k:")}
    result = []
    for item in live:
        name = next((name for name, key in keys.items() if key.items() <= item.items()), None)
        if name is None:
            result.append(item)
        elif (earlier := _item(before, keys[name])) is not _ABSENT:
            result.append(_reverted(item, earlier, ours[name], theirs.get(name, {})))
    key_fields = next(iter(keys.values())).keys()
    for item in before:
        if _item(result, {key: item[key] for key in key_fields if key in item}) is _ABSENT:
            result.append(item)
    return result


def _reverted(live: Any, original: Any, ours: Fields, theirs: Fields) -> Any:
    kinds = {name[:2] for name in ours}
    if isinstance(live, dict) and "f:" in kinds:
        return _reverted_map(live, original, ours, theirs)
    if isinstance(live, list) and "k:" in kinds:
        return _reverted_items(live, original, ours, theirs)
    if isinstance(live, list) and "v:" in kinds:  # a set, such as finalizers
        values = [json.loads(name[2:]) for name in ours if name.startswith("v:")]
        return [value for value in live if value not in values or (original is not _ABSENT and value in original)]
    return original


def let_go(live: Manifest) -> Manifest:
    """Returns it as it is, but without the signs that a manifest was applied to it."""
    result = copy.deepcopy(live)
    metadata = result["metadata"]
    for key in ("skipAwait", "patchFieldManager", "patchForce"):
        metadata.get("annotations", {}).pop(f"pulumi.com/{key}", None)
    # The API takes an empty list for no change, and one empty entry for none.
    metadata["managedFields"] = [entry for entry in _entries(live) if not _is_ours(entry)] or [{}]
    return result


def put_back(live: Manifest, original: Manifest) -> Manifest:
    """Returns it with the `content` that it had, but for what others have set since."""
    ours: Fields = {}
    theirs: Fields = {}
    for entry in _entries(live):
        if _is_ours(entry):
            ours = entry["fieldsV1"]
        else:
            theirs = overlaid(theirs, entry.get("fieldsV1", {}))
    if live["kind"] == "Secret" and "f:stringData" in ours:  # the API moves these keys to `data`, and not their record
        ours = overlaid(ours, {"f:data": ours["f:stringData"]})
    result = _reverted_map(content(live), original, ours, theirs)
    fixed = {key: value for key, value in live["metadata"].items() if key not in content(live)["metadata"]}
    status = {"status": live["status"]} if "status" in live else {}
    return let_go({**result, **status, "metadata": {**result["metadata"], **fixed}})


def merge_patch(old: Manifest, new: Manifest) -> Manifest:
    """Returns the JSON merge patch that leads from one to the other."""
    changes: Manifest = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            both_are_maps = isinstance(value, dict) and isinstance(old.get(key), dict)
            changes[key] = merge_patch(old[key], value) if both_are_maps else value
    return changes
