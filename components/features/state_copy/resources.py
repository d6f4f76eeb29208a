"""What goes into a copy, and how it becomes a state again. Resources are in the form of `pulumi stack export`."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...history.packed import unpacked
from ...history.saved import RECOVERED, SECRET, STASH, revealed
from ...live.membership.api import Json
from ...ssh.keys import compact

_PROVIDER, _STASH, _STACK = "pulumi:providers:", "pulumi:index:Stash", "pulumi:pulumi:Stack"
_PEM = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.+?-----END [A-Z ]*PRIVATE KEY-----(\n|\\n)", re.DOTALL)
_KEY, _KEY_IN_JSON = "<ssh.privateKey>", "<ssh.privateKey in JSON>"


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _each_text(inner, change) for key, inner in value.items()}
    return change(value) if isinstance(value, str) else value


def _as_saved(resource: Json) -> Json:
    """A run sends inputs that the engine then drops or adds to."""
    inputs, outputs = dict(resource["inputs"]), resource["outputs"]
    if resource["type"].startswith((_STASH, "command:")):  # these repeat the inputs that count in their outputs
        inputs |= {key: outputs[key] for key in resource.get("ignoreChanges", ()) if key in outputs}
    if "name" in outputs and "name" not in inputs:  # as a provider saves a name that it chose, so that it keeps it
        inputs |= {"name": outputs["name"], "__defaults": ["name"]}
    return {**resource, "inputs": inputs}


def _with_hetzner_token(resource: Json, token: str) -> Json:
    """Sets the token that a step keeps for its delete. With an empty one, the step reads HCLOUD_TOKEN."""
    if resource["type"] != "command:local:Command":
        return resource
    variables = revealed(resource["inputs"].get("environment", {}))
    if "SAVED_HCLOUD_TOKEN" not in variables:
        return resource
    changed = {"environment": variables | {"SAVED_HCLOUD_TOKEN": _secret(token)}}
    return resource | {"inputs": resource["inputs"] | changed, "outputs": resource["outputs"] | changed}


def _without_credentials(resource: Json, own_keys: Sequence[str]) -> Json:
    def withheld(key: re.Match[str]) -> str:
        if key[0].replace("\\n", "\n") in (*own_keys, *map(compact, own_keys)):
            return key[0]
        return _KEY if key[1] == "\n" else _KEY_IN_JSON

    if re.search(rf":Cluster\${_STASH}::.*-hosts-keys-\d+$", resource["urn"]):  # no file has the old ones
        return dict(_each_text(resource, lambda text: _PEM.sub("", text)))
    if resource["type"].startswith(_PROVIDER) and resource["type"] != f"{_PROVIDER}kubernetes":
        public = {key: value for key, value in resource["inputs"].items() if revealed(value) == value}
        return {**resource, "inputs": public, "outputs": public}
    if resource["type"].startswith("command:") or (resource["type"] == _STASH and resource["urn"].endswith(STASH)):
        return dict(_each_text(_with_hetzner_token(resource, ""), lambda text: _PEM.sub(withheld, unpacked(text))))
    return resource


def _whole(resources: Iterable[Json]) -> list[Json]:
    """Nothing in a state may name what it lacks. The next run fills in a parent or provider that is only named here."""
    kept: dict[str, Json] = {}
    for resource in resources:
        provider, _, provider_id = resource.get("provider", "").rpartition("::")
        for urn, more in ((resource.get("parent"), {}), (provider, {"custom": True, "id": provider_id})):
            if urn and urn not in kept:
                kept[urn] = {"urn": urn, "type": urn.split("::")[2].rpartition("$")[2], "inputs": {}, **more}
        by_input = resource.get("propertyDependencies", {})
        kept[resource["urn"]] = resource | {
            "dependencies": [urn for urn in resource.get("dependencies", ()) if urn in kept],
            "propertyDependencies": {key: [urn for urn in by_input[key] if urn in kept] for key in by_input},
            "deletedWith": resource["deletedWith"] if resource.get("deletedWith") in kept else "",
        }
    return list(kept.values())


def to_copy(registered: Iterable[Json], own_keys: Sequence[str]) -> list[Json]:
    """Without a token, or an SSH key other than the stack's own. The next run applies the Secrets again."""
    kept = (resource for resource in registered if resource["type"] != "kubernetes:core/v1:Secret")
    return _whole(_without_credentials(_as_saved(resource), own_keys) for resource in kept)


def _without_restore(resource: Json) -> Json:
    """Or a `latest` that is still in the file would mean the snapshot of the last restore."""
    if not resource["urn"].endswith(("-planned", "-started", "-settled")) or resource["type"] != _STASH:
        return resource
    saved = resource["inputs"]["input"]
    record = {key: value for key, value in saved.items() if key not in ("latest", "volumes")} | {"snapshot": ""}
    return resource | {"inputs": {"input": record}, "outputs": {"input": record, "output": record}}


def keys_and_history(resources: Iterable[Json]) -> list[Json]:
    """For a cluster whose machines are all gone. Its history keeps the next run from founding an empty one."""
    lasting = re.compile(r"keelyard:(index:Cluster|kubeadm:Kubeadm)::|:Cluster\$pulumi:index:Stash::")
    identity = re.compile(r":Kubeadm\$pulumi:index:Stash::.*-(identity|admin-\d+|user-.+-\d+)$")
    kept = (one for one in resources if lasting.search(one["urn"]) or identity.search(one["urn"]))
    return _whole(map(_without_restore, kept))


def as_recovered(resources: Sequence[Json]) -> list[Json]:
    """Adds the mark that tells the next run that the cluster may have had runs since this copy."""
    planned = next(one for one in resources if re.search(rf":Cluster\${_STASH}::.*-planned$", one["urn"]))
    mark = {"urn": planned["urn"].removesuffix("-planned") + RECOVERED, "id": "recovered", "inputs": {"input": True}}
    return [*resources, planned | mark | {"outputs": {"input": True, "output": True}}]


def needs_key(resources: Iterable[Json]) -> bool:
    return any(_KEY in json.dumps(resource) for resource in resources)


def _in_plain_text(value: Any) -> Any:
    """`pulumi stack import` encrypts these for its stack."""
    if isinstance(value, list):
        return [_in_plain_text(item) for item in value]
    if not isinstance(value, dict):
        return value
    if SECRET in value and "value" in value:
        return {SECRET: value[SECRET], "plaintext": json.dumps(revealed(value))}
    return {key: _in_plain_text(inner) for key, inner in value.items()}


def to_state(
    resources: Iterable[Json], project: str, stack: str, key: str, tokens: Mapping[str, Mapping[str, str]]
) -> Iterator[Json]:
    """`tokens` has the secret inputs of each provider, by its package. The stack may have a new name."""

    def moved(text: str) -> str:
        text = re.sub(r"^urn:pulumi:[^:]+::[^:]+::", f"urn:pulumi:{stack}::{project}::", text)
        return re.sub(rf"(?<=::{_STACK}::).+", f"{project}-{stack}", text)

    def with_key(resource: Json) -> Json:
        form = compact(key) if resource["type"] == "command:remote:Command" else key
        escaped = json.dumps(form)[1:-1]
        return dict(_each_text(resource, lambda text: text.replace(_KEY, form).replace(_KEY_IN_JSON, escaped)))

    for resource in map(with_key, _each_text(list(resources), moved)):
        secrets = tokens.get(resource["type"].removeprefix(_PROVIDER), {})
        resource["inputs"] |= {name: _secret(token) for name, token in secrets.items() if token}
        yield _in_plain_text(_with_hetzner_token(resource, tokens.get("hcloud", {}).get("token", "")))


def _secret(text: str) -> Json:
    return {SECRET: "1b47061264138c4ac30d75fd1eb44270", "value": text}
