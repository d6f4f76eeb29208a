"""Restarts the pods that have read the old CA, or a token that the old key has signed."""

import asyncio
import datetime as dt
import json
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ...failure import Failure
from ...history.describe import names
from ...live.membership.actions import Action, Wait, known, known_or_fail
from ...live.membership.api import BURST, Api, Json, in_bursts
from ...live.membership.apply import Applier
from ...live.membership.observe import columns, listed, observe
from ...poll import Poll
from .published import ROOT_CA

_ANY_NAMESPACE = "*"


class Pod(NamedTuple):
    namespace: str
    name: str
    uid: str
    node: str
    owner: str  # as KIND NAMESPACE/NAME. Empty without a controller
    is_old: bool
    is_ready: bool
    is_ending: bool
    ready_since: str = ""  # as in 2027-01-31T06:00:00Z

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def namespaces_granted(binding: Json) -> list[str]:
    """Returns the namespaces whose service account `default` gets rights from it. Kubernetes' own give next to none."""
    if binding["metadata"].get("labels", {}).get("kubernetes.io/bootstrapping"):
        return []
    found = []
    for subject in binding.get("subjects") or ():
        match subject["kind"], subject["name"].split(":"):
            case "ServiceAccount", ["default"]:
                found.append(subject.get("namespace") or binding["metadata"]["namespace"])
            case ("User", ["system", "serviceaccount", place, "default"]) | (
                "Group",
                ["system", "serviceaccounts", place],
            ):
                found.append(place)
            case "Group", ["system", "serviceaccounts" | "authenticated"]:
                found.append(_ANY_NAMESPACE)
    return found


def _has_token_or_ca(volume: Json) -> bool:
    sources = volume.get("projected", {}).get("sources") or [volume]
    return any("serviceAccountToken" in one or one.get("configMap", {}).get("name") == ROOT_CA for one in sources)


def uses_the_api(item: Json, granted: Container[str]) -> bool:
    """Nearly every pod is given a token. One that has no rights with it, and has not asked for it, is left alone."""
    spec = item["spec"]
    volumes = [volume["name"] for volume in spec.get("volumes", ()) if _has_token_or_ca(volume)]
    if any(not name.startswith("kube-api-access-") for name in volumes):
        return True
    is_granted = item["metadata"]["namespace"] in granted or _ANY_NAMESPACE in granted
    return bool(volumes) and (is_granted or spec.get("serviceAccountName", "default") != "default")


def read_pod(item: Json, since: str, granted: Container[str]) -> Pod | None:
    metadata = item["metadata"]
    owners = [one for one in metadata.get("ownerReferences", ()) if one.get("controller")]
    is_ours = "keelyard/verify" in metadata.get("labels", {})
    if is_ours or any(one["kind"] == "Node" for one in owners) or not uses_the_api(item, granted):
        return None
    conditions = item.get("status", {}).get("conditions", ())
    ready = [one for one in conditions if one["type"] == "Ready" and one["status"] == "True"]
    return Pod(
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata["uid"],
        node=item["spec"].get("nodeName", ""),
        owner=f"{owners[0]['kind']} {metadata['namespace']}/{owners[0]['name']}" if owners else "",
        is_old=metadata["creationTimestamp"] <= since and bool(item["spec"].get("nodeName")),
        is_ready=bool(ready),
        is_ending="deletionTimestamp" in metadata,
        ready_since=ready[0]["lastTransitionTime"] if ready else "",
    )


def once_available(pod: Pod, min_ready: Mapping[str, int], now: dt.datetime) -> Pod:
    """Counts a new pod as ready only after its workload's `minReadySeconds`, in which a balancer finds it again."""
    if pod.is_old or not pod.is_ready or pod.owner not in min_ready:
        return pod
    age = now - dt.datetime.fromisoformat(pod.ready_since)
    return pod._replace(is_ready=age.total_seconds() > min_ready[pod.owner] + 1)  # the API cuts off fractions


async def _min_ready_seconds(api: Api) -> dict[str, int]:
    fields = ["kind", "metadata.namespace", "metadata.name", "spec.minReadySeconds"]
    rows = known_or_fail(await columns(api, fields, "daemonsets,replicasets,statefulsets", "--all-namespaces"))
    return {f"{kind} {namespace}/{name}": int(seconds) for kind, namespace, name, seconds in rows if seconds}


def serving(pods: Iterable[Pod]) -> Counter[str]:
    """Counts each controller's ready pods. A Job's may end at any time, so nothing waits for those."""
    return Counter(
        pod.owner for pod in pods if pod.is_ready and not pod.is_ending and pod.owner[:4] not in ("", "Job ")
    )


def next_to_evict(pods: Sequence[Pod], served_before: Mapping[str, int]) -> list[Pod]:
    """Picks one pod of each controller, once its last one has been replaced. One that doesn't serve can go at once."""
    by_owner: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        by_owner[pod.owner].append(pod)
    served, chosen = serving(pods), []
    for owner, own in by_owner.items():
        old = [pod for pod in own if pod.is_old and not pod.is_ending]
        is_whole = served[owner] >= served_before.get(owner, 0) and all(
            pod.is_ready and not pod.is_ending for pod in own
        )
        chosen += [pod for pod in old if not pod.is_ready or owner.startswith("Job ")] or (old[:1] if is_whole else [])
    return chosen


async def granted_namespaces(api: Api) -> set[str]:
    bindings = await listed(api, namespaces_granted, "rolebindings,clusterrolebindings", "--all-namespaces")
    return {namespace for found in known_or_fail(bindings) for namespace in found}


async def look(api: Api, since: str, granted: Container[str], min_ready: Mapping[str, int] | None = None) -> list[Pod]:
    """Leaves out the nodes that are down. Their pods start afresh when they are back."""
    running = ("--field-selector", "status.phase!=Succeeded,status.phase!=Failed")
    read = partial(read_pod, since=since, granted=granted)
    picture, pods = await asyncio.gather(observe(api), listed(api, read, "pods", "--all-namespaces", *running))
    up = {name for name, node in known(picture.nodes).items() if node.is_ready}
    now = dt.datetime.now(dt.UTC) + dt.timedelta(seconds=picture.clock_lead)
    return [once_available(pod, min_ready or {}, now) for pod in known(pods) if pod.node in up or not pod.node]


async def delete(cluster: Applier, pods: Sequence[Pod]) -> None:
    for namespace in sorted({pod.namespace for pod in pods}):
        for some in in_bursts([pod.name for pod in pods if pod.namespace == namespace]):
            await cluster.do(
                Action("delete", details=("pod", "-n", namespace, *some, "--wait=false", "--ignore-not-found"))
            )


async def _evict(api: Api, pod: Pod) -> str:
    """Returns the API's reason if it refuses, as for a budget."""
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/eviction"
    answer = await api.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction), seconds=5)
    return "" if answer.succeeded else f"{pod}: {answer.reason}"


def _refuse_bare_pods(cluster: Applier, pods: Sequence[Pod]) -> None:
    bare = [
        pod for pod in pods if pod.is_old and not (pod.owner or pod.is_ending or cluster.wanted.is_forced(pod.node))
    ]
    if bare:
        raise Failure(
            f"These pods use the API and must restart for the new CA, but no controller would bring them back: "
            f"{names([*map(str, bare)])}. Delete them yourself, or add their nodes to maintenance.forceDrain. The old "
            "keys still work."
        )


async def restart(cluster: Applier, since: str, granted: Container[str]) -> None:
    """Evicts the pods that were made before that moment, and waits for those that take their place."""
    api, wanted = cluster.api, cluster.wanted
    served_before: Counter[str] | None = None
    refusals: dict[str, str] = {}
    min_ready = await _min_ready_seconds(api)
    tries = Poll(wanted.drain_seconds)
    async for _ in tries:
        try:
            pods = await look(api, since, granted, min_ready)
        except Wait as wait:
            found = str(wait)
            continue
        _refuse_bare_pods(cluster, pods)
        served_before = serving(pods) if served_before is None else served_before
        old, missing = [pod for pod in pods if pod.is_old], served_before - serving(pods)
        if not old and not missing:
            return
        cluster.say(f"restarting the pods that use the API, with {len(old)} left")
        # Those that a budget has held come last, so that they keep no other waiting.
        chosen = sorted(next_to_evict(pods, served_before), key=lambda pod: pod.uid in refusals)[: BURST // 2]
        reasons = await asyncio.gather(*(_evict(api, pod) for pod in chosen))
        refusals |= {pod.uid: reason for pod, reason in zip(chosen, reasons, strict=True) if reason}
        if not all(reasons):
            tries.restart()
        elif tries.elapsed >= wanted.drain_seconds and old and all(wanted.is_forced(pod.node) for pod in old):
            return await delete(cluster, old)
        found = _what_is_left(old, missing, refusals)
    raise Failure(
        f"After {wanted.drain_seconds} s, the pods that use the API have not all restarted. {found}\nFix that, or add "
        "their nodes to maintenance.forceDrain, which deletes the pods in place of evicting them. The old keys "
        "still work."
    )


def _what_is_left(old: Sequence[Pod], missing: Iterable[str], refusals: Mapping[str, str]) -> str:
    sentences = [f"These are still to restart: {names([*map(str, old)])}."] if old else []
    if owners := sorted(missing):
        sentences.append(f"These have fewer ready pods than before: {names(owners)}.")
    return " ".join(sentences) + "".join([f"\n  | {refusals[pod.uid]}" for pod in old if pod.uid in refusals][:5])
