"""Looks at the live cluster. A question that gets no answer gives `Unknown`."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

from .api import Answer, Api, Json, etcdctl, or_unknown
from .picture import KEYS, NOT_ASKED, TOPOLOGY, LiveNode, Member, Picture, Unknown, Volume, Workload

Part = Literal["members", "volumes", "addons", "kube_proxy", "dns"]
_T = TypeVar("_T")

_NO_QUORUM = (
    "etcd does not answer, so it may have lost quorum. Start the control planes that are off. If most are gone for "
    "good, set restore.snapshot (docs/backups.md). The last try said:"
)


def _node(item: Json) -> LiveNode:
    metadata, spec, status = item["metadata"], item.get("spec", {}), item.get("status", {})
    labels, notes, system = metadata.get("labels", {}), metadata.get("annotations", {}), status.get("nodeInfo", {})
    conditions = {one["type"]: one for one in status.get("conditions", ())}
    holding = [name for name, condition in conditions.items() if condition["status"] == "True"]
    return LiveNode(
        name=metadata["name"],
        stack=labels.get("keelyard/stack", ""),
        machine=labels.get("keelyard/machine", ""),
        created=metadata.get("creationTimestamp", ""),
        keys=notes.get(KEYS, ""),
        is_control_plane="node-role.kubernetes.io/control-plane" in labels,
        is_autoscaled="keelyard/autoscaled" in labels,
        is_ready="Ready" in holding,
        version=system.get("kubeletVersion", "").removeprefix("v"),
        runtime=system.get("containerRuntimeVersion", ""),
        is_cordoned=spec.get("unschedulable", False),
        is_cordoned_by_keelyard="keelyard/cordoned" in notes,
        is_rebooting=notes.get("keelyard/cordoned") == "reboot",
        why_not_rebooted=notes.get("keelyard/reboot-skipped", "").partition(" ")[2],
        ingress=labels.get("keelyard/ingress", ""),
        has_been_ready="keelyard/settled" in notes,
        taints=frozenset(f"{taint['key']}:{taint['effect']}" for taint in spec.get("taints", ())),
        applied_taints=tuple(notes.get("keelyard/taints", "").split()),
        topology=tuple(
            (key, labels[TOPOLOGY + key], notes.get(f"keelyard/{key}", ""))
            for key in ("region", "zone")
            if TOPOLOGY + key in labels
        ),
        message=conditions.get("Ready", {}).get("message", ""),
        since=conditions.get("Ready", {}).get("lastTransitionTime", ""),
        pressures=tuple(name for name in holding if name.endswith("Pressure")),
    )


def _unready(pod: Json) -> tuple[str, str] | None:
    conditions = pod.get("status", {}).get("conditions", ())
    since = [one["lastTransitionTime"] for one in conditions if one["type"] == "Ready" and one["status"] != "True"]
    return (pod["spec"]["nodeName"], since[0]) if since else None


async def _workload(api: Api, item: Json) -> Workload:
    metadata, status = item["metadata"], item.get("status", {})
    is_daemon_set = item["kind"] == "DaemonSet"
    workload = Workload(
        name=metadata["name"],
        namespace=metadata["namespace"],
        image=item["spec"]["template"]["spec"]["containers"][0]["image"],
        is_daemon_set=is_daemon_set,
        is_observed=status.get("observedGeneration") == metadata["generation"],
        wanted=status.get("desiredNumberScheduled" if is_daemon_set else "replicas", 0),
        updated=status.get("updatedNumberScheduled" if is_daemon_set else "updatedReplicas", 0),
        ready=status.get("numberReady" if is_daemon_set else "readyReplicas", 0),
    )
    if not is_daemon_set or workload.ready >= workload.wanted:
        return workload
    selector = ",".join(map("=".join, item["spec"]["selector"]["matchLabels"].items()))
    unready = await listed(api, _unready, "pods", "-n", workload.namespace, "-l", selector)
    return workload if isinstance(unready, Unknown) else replace(workload, unready=tuple(sorted(unready)))


async def _workloads(api: Api, label: str) -> list[Workload] | Unknown:
    items = await listed(api, lambda item: item, "daemonsets,deployments", "--all-namespaces", "-l", label)
    return items if isinstance(items, Unknown) else await asyncio.gather(*(_workload(api, item) for item in items))


def _volume(item: Json) -> Volume:
    metadata, spec = item["metadata"], item["spec"]
    terms = spec.get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", ())
    rules = (rule for term in terms for rule in (*term.get("matchExpressions", ()), *term.get("matchFields", ())))
    claim = spec.get("claimRef")
    return Volume(
        claim=f"{claim.get('namespace')}/{claim.get('name')}" if claim else "",
        nodes=frozenset(value for rule in rules for value in rule.get("values", ())),
        name=metadata["name"],
        uid=metadata["uid"],
        phase=item.get("status", {}).get("phase", "Pending"),
        size=spec.get("capacity", {}).get("storage", ""),
        storage_class=spec.get("storageClassName", ""),
        provisioner=metadata.get("annotations", {}).get("pv.kubernetes.io/provisioned-by", ""),
        is_retained=spec.get("persistentVolumeReclaimPolicy") == "Retain",
    )


async def _list(api: Api, *words: str) -> Answer | Unknown:
    answer = await api.kubectl("get", *words, "-o", "json")
    if not answer.succeeded:
        return Unknown(f"The API at {api.url} did not list its {words[0]}: {answer.reason}")
    return answer


async def listed(api: Api, read: Callable[[Json], _T | None], *words: str) -> list[_T] | Unknown:
    if isinstance(answer := await _list(api, *words), Unknown):
        return answer
    return [one for item in json.loads(answer.stdout)["items"] if (one := read(item))]


async def columns(api: Api, fields: Sequence[str], *words: str) -> list[list[str]] | Unknown:
    """Lists only these fields of each object, so that nothing else of it leaves the control plane.

    A map or a list comes as JSON, and a missing field is empty. A text must be one that can't hold a tab or a new line.
    """
    row = '{"\\t"}'.join(f"{{.{field}}}" for field in fields)
    answer = await api.kubectl("get", *words, "-o", f'jsonpath={{range .items[*]}}{row}{{"\\n"}}{{end}}')
    if not answer.succeeded:
        return Unknown(f"The API at {api.url} did not list its {words[0]}: {answer.reason}")
    return [line.split("\t") for line in answer.stdout.split("\n") if line]


async def ask_etcd(api: Api, node: str) -> list[Answer]:
    questions = ("member list", "endpoint health --cluster", "endpoint status --cluster")
    return await asyncio.gather(*(etcdctl(api, node, *words.split(), "-w", "json") for words in questions))


async def _members(api: Api, nodes: Mapping[str, LiveNode]) -> Sequence[Member] | Unknown:
    """Lists etcd's members, through the first control plane whose etcd has a quorum behind it."""
    reason = "no Node is a control plane"
    for node in sorted((node for node in nodes.values() if node.is_control_plane), key=lambda node: not node.is_ready):
        answers = await ask_etcd(api, node.name)
        # The last two fail if any member is down, but still report on each.
        if answers[0].succeeded and answers[1].stdout.strip():
            listing, health = json.loads(answers[0].stdout), json.loads(answers[1].stdout) or []
            status = json.loads(answers[2].stdout or "[]") or []
            healthy = {urlsplit(one["endpoint"]).hostname: one["health"] or _is_only_full(one) for one in health}
            members = [_member(one, healthy, status) for one in listing["members"]]
            if any(healthy.values()) and all(member.address in healthy for member in members if member.name):
                return members
        reason = next((answer.reason for answer in answers if not answer.succeeded), "its members were changing")
    return Unknown(f"{_NO_QUORUM} {reason}")


def _is_only_full(health: Json) -> bool:
    """Tells a full member from a sick one. etcdctl shows alarms only with a quorum (ctlv3/command/ep_command.go)."""
    return bool(re.fullmatch(r"Active Alarm\(s\): (NOSPACE ?)+", health.get("error", "")))


def _member(item: Json, healthy: Mapping[str | None, bool], statuses: Sequence[Json]) -> Member:
    name, address = item.get("name", ""), str(urlsplit(item["peerURLs"][0]).hostname)
    status: Json = next((one["Status"] for one in statuses if one["Status"]["header"]["member_id"] == item["ID"]), {})
    errors = " ".join(error for one in statuses for error in one["Status"].get("errors", ()))
    return Member(
        id=f"{item['ID']:x}",
        name=name,
        address=address,
        is_learner=item.get("isLearner", False),
        is_healthy=healthy.get(address, False),
        is_leader=status.get("leader") == item["ID"],
        version=status.get("version", Unknown(f"etcd on {name} did not tell its version.")),
        size=status.get("dbSize", 0),
        alarms=tuple(sorted(set(re.findall(rf"memberID:{item['ID']} +alarm:(\w+)", errors)))),
    )


async def observe(api: Api, *parts: Part, deadline: float | None = None) -> Picture:
    """Looks at the Nodes, and at the parts that are named."""
    questions: dict[str, Callable[[], Any]] = {
        "volumes": lambda: listed(api, _volume, "persistentvolumes"),
        "addons": lambda: _workloads(api, "keelyard/role"),
        "kube_proxy": lambda: _workloads(api, "k8s-app=kube-proxy"),
        "dns": lambda: _workloads(api, "k8s-app=kube-dns"),
    }

    async def nodes_and_members() -> Picture:
        found = await or_unknown(deadline, _list(api, "nodes"))
        if isinstance(found, Unknown):
            return Picture(found, found, found, found, found, found)
        nodes = {node.name: node for node in map(_node, json.loads(found.stdout)["items"])}
        members = await or_unknown(deadline, _members(api, nodes)) if "members" in parts else NOT_ASKED
        return Picture(nodes, members, clock_lead=found.clock_lead)

    others = [part for part in parts if part != "members"]
    asking: Awaitable[list[object]] = asyncio.gather(*(or_unknown(deadline, questions[part]()) for part in others))
    picture, answers = await asyncio.gather(nodes_and_members(), asking)
    if isinstance(picture.nodes, Unknown):
        return picture
    return replace(picture, **dict[str, Any](zip(others, answers, strict=True)))
