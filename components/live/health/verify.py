"""Checks the cluster at the end of a run. It fails for what the run changed, and warns about the rest."""

import asyncio
import secrets
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ...config.kubernetes import DNS_DOMAIN
from ...failure import Failure
from ...poll import Poll, now
from ..access import Access
from ..membership.actions import known_or
from ..membership.api import ApiOverSsh, Json
from ..membership.observe import listed
from ..membership.picture import LiveNode, Unknown
from . import findings, survey
from .finding import ADDONS, API, ETCD, INGRESS, Finding
from .objects import as_list

_NAMESPACE = ("-n", "kube-system")
_PATIENCE = 240
_SETTLING = 20  # seconds, for add-ons that this run didn't change, but whose pods it may have moved
_SHARED = (ADDONS, INGRESS)  # any node or add-on that is broken can break these


class Patience(NamedTuple):
    """The seconds that a probe waits for each thing."""

    start: int = 120
    peers: int = 45
    dns: int = 90


_EARLY = Patience(start=15, peers=5, dns=10)


class _Pod(NamedTuple):
    node: str
    name: str
    address: str
    refusal: str  # the kubelet's, as when the node has no room


def _pod(item: Json) -> _Pod:
    status = item["status"]
    refusal = status.get("message", "It ended.") if status["phase"] == "Failed" else ""
    return _Pod(item["spec"]["nodeName"], item["metadata"]["name"], status.get("podIP", ""), refusal)


def _manifest(node: str, image: str, labels: dict[str, str]) -> Json:
    spec = {
        "nodeName": node,
        "containers": [{"name": "pause", "image": image}],
        "tolerations": [{"operator": "Exists"}],
        "shareProcessNamespace": True,  # or CRI-O keeps no process whose network probe.sh could enter
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
        "activeDeadlineSeconds": 900,  # in case this run is killed
    }
    metadata = {"generateName": "keelyard-verify-", "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


async def _started(api: ApiOverSsh, run: str, needed: Sequence[str], count: int, seconds: int) -> dict[str, _Pod]:
    """Waits for the probe pods: long on the nodes that are `needed`, and briefly on their peers."""
    pods: dict[str, _Pod] = {}
    tries = Poll(seconds, pause=0.4)
    async for _ in tries:
        found = await listed(api, _pod, "pods", *_NAMESPACE, "-l", f"keelyard/run={run}")
        if not isinstance(found, Unknown):
            pods = {pod.node: pod for pod in found}
        settled = {node for node, pod in pods.items() if pod.address or pod.refusal}
        if len(settled) == count or (settled.issuperset(needed) and tries.elapsed > 15):
            break
    return pods


def _question(access: Access) -> str:
    """Returns a DNS question about the name server's own Service, escaped for printf.

    No label may have 10 letters: its length would be a line feed, where printf and Ubuntu's dd start a new packet. So
    under another domain it asks for the Service's name by its address.
    """
    labels, kind = ["kube-dns", "kube-system", "svc", "cluster", "local"], 1
    if access.dns_domain != DNS_DOMAIN:
        labels, kind = [*reversed(access.dns_address.split(".")), "in-addr", "arpa"], 12
    packet = b"".join(bytes([len(label)]) + label.encode() for label in labels) + bytes([0, 0, kind, 0, 1])
    return "".join(f"\\x{byte:02x}" for byte in packet)


async def _try(access: Access, api: ApiOverSsh, node: str, pods: dict[str, _Pod], patience: Patience) -> Finding | None:
    pod = pods.get(node)
    network, traffic = ("Flannel's", "UDP port 8472") if access.cni == "flannel" else ("your network's", "its traffic")
    if pod and pod.refusal:
        return Finding(node, "Its pod network was not tried.", "It took no pod.", is_wrong=False, quoted=pod.refusal)
    if not pod or not pod.address:
        about = ("--field-selector", f"involvedObject.name={pod and pod.name},type=Warning")
        events = await listed(api, lambda event: str(event["message"]), "events", *_NAMESPACE, *about)
        said = events.reason if isinstance(events, Unknown) else "".join(events[-1:])[:400]
        remedy = f"Check {network} pod on it, and run `keelyard logs {node}`."
        return Finding(node, "A pod on it got no address in 2 minutes.", remedy, quoted=said)
    names = sorted(other for other in pods if pods[other].address)
    place = names.index(node)
    peers = [pods[other] for other in [*names[place + 1 :], *names[:place]][:2]]  # the next two in a ring
    data = {
        **access.basics(node),
        "POD": pod.name,
        "PEERS": [peer.address for peer in peers],
        "PATIENCE": patience.peers,
    }
    data |= {"DNS_ADDRESS": access.dns_address, "DNS_PATIENCE": patience.dns, "DNS_QUESTION": _question(access)}
    match (await api.shell.on(access.host(node), "live/health/scripts/probe.sh", **data)).strip():
        case "peers":
            remedy = f"Check {network} pod on it, and that no firewall drops {traffic} between the nodes."
            return Finding(node, f"A pod on it can't reach one on {' or '.join(p.node for p in peers)}.", remedy)
        case "dns":
            found = f"A pod on {node} can't resolve a name through {access.dns_address}."
            return Finding(ADDONS, found, "Check CoreDNS's pods, and kube-proxy's on that node.")
    return None


async def probe(
    access: Access, api: ApiOverSsh, nodes: Sequence[str], live: Mapping[str, LiveNode], patience: Patience
) -> list[Finding]:
    """Tries the pod network from a pod on each of `nodes`. Some others get one too, so that each has two peers."""
    others = [name for name, node in live.items() if node.is_ready and name not in nodes]
    everywhere = [*nodes, *others[: max(0, 3 - len(nodes))]]
    run = secrets.token_hex(4)
    _, image = await api.run("live/health/scripts/pause-image.sh", VERSION=access.version)
    labels = {"keelyard/verify": access.name, "keelyard/run": run}
    manifests = as_list([_manifest(node, image.strip(), labels) for node in everywhere])
    try:
        made = await api.kubectl("create", *_NAMESPACE, "--validate=false", "-f", "-", stdin=manifests, seconds=60)
        if not made.succeeded:
            # A policy of the user's own is no fault of this run, and would otherwise fail every later one.
            is_policy = any(word in made.reason for word in ("Forbidden", "webhook", "denied"))
            found = "It took no probe pod, so the pod network was not tried."
            return [Finding(API, found, "Let it take pods in kube-system.", is_wrong=not is_policy, quoted=made.reason)]
        pods = await _started(api, run, nodes, len(everywhere), patience.start)
        tried = await asyncio.gather(*(_try(access, api, node, pods, patience) for node in nodes))
        return [finding for finding in tried if finding]
    finally:
        selector = f"keelyard/verify={access.name}"
        await api.kubectl("delete", "pods", *_NAMESPACE, "-l", selector, "--wait=false", seconds=60)


def _node_if_ready(pod: Json) -> str | None:
    is_ready = any(one["type"] == "Ready" and one["status"] == "True" for one in pod["status"].get("conditions", ()))
    return pod["spec"]["nodeName"] if is_ready else None


async def _wait_for_flannel(api: ApiOverSsh, nodes: Sequence[str]) -> None:
    """A node is Ready some seconds before. A pod fails to start in those, and the kubelet may then pause for 15 s."""
    async for _ in Poll(_EARLY.start, pause=0.4):
        found = await listed(api, _node_if_ready, "pods", "-n", "kube-flannel", "-l", "app.kubernetes.io/name=flannel")
        if isinstance(found, Unknown) or set(nodes) <= set(found):
            return


async def works_already(access: Access, api: ApiOverSsh, nodes: Sequence[str], live: Mapping[str, LiveNode]) -> bool:
    """Probes new nodes while their add-ons start. A no is not a fault yet: `verify` then tries with more patience."""
    try:
        if access.cni == "flannel":
            await _wait_for_flannel(api, nodes)
        return not await probe(access, api, nodes, live, _EARLY)
    except Failure:
        return False


def blame(found: Sequence[Finding], changed: Collection[str]) -> tuple[list[Finding], list[Finding]]:
    """Returns what the run must answer for, and the rest. `changed` has the subjects that it touched."""
    was_broken = any(finding.is_wrong and finding.subject not in changed for finding in found)
    ours = [f for f in found if f.is_wrong and f.subject in changed and not (was_broken and f.subject in _SHARED)]
    return ours, [finding for finding in found if finding not in ours]


def _fail(ours: Sequence[Finding]) -> Failure:
    lines = [str(finding) for finding in ours[:8]]
    if len(ours) > 8:
        lines.append(f"There are {len(ours) - 8} more.")
    return Failure("\n".join([*lines, "All changes are made. Once this is fixed, run pulumi up to look again."]))


def _touched(access: Access, seen: survey.Survey, changed: Collection[str], began: str) -> set[str]:
    """Returns the subjects that the run answers for. A node that was NotReady before it began is none of them."""
    nodes, began = known_or(seen.picture.nodes, {}).values(), seen.picture.by_its_clock(began)
    touched = {*changed} - {node.name for node in nodes if not node.is_ready and node.since and node.since < began}
    if touched.intersection(access.control_planes):
        touched.add(ETCD)
    return {API, *touched}


async def verify(
    access: Access, api: ApiOverSsh, changed: Collection[str], began: str, probed: Collection[str]
) -> list[Finding]:
    """Returns the warnings. `changed` names nodes, and has ADDONS and INGRESS if they changed."""
    members = None
    api.shell.say("looking at the nodes, etcd, the add-ons and ingress")
    tries = Poll(_PATIENCE)
    async for _ in tries:
        seen = await survey.of_cluster(access, api, now() + 60, members)
        touched = _touched(access, seen, changed, began)
        nodes = [name for name in access.nodes if name in touched]
        ours, others = blame(list(findings.of_cluster(access, seen)), touched)
        may_settle = {finding.subject for finding in others if finding.is_wrong} in ({ADDONS}, {ADDONS, INGRESS})
        if not ours and not (nodes and may_settle and tries.elapsed < _SETTLING):
            break
        only_pods_are_late = all(finding.subject in _SHARED for finding in (*ours, *others))
        members = seen.picture.members if only_pods_are_late else None
    else:
        raise _fail(ours)
    nodes = [name for name in nodes if name not in probed]
    if not nodes or isinstance(seen.picture.nodes, Unknown):
        return others

    api.shell.say("trying the pod network")
    was_broken = any(finding.is_wrong for finding in others)
    tried = await probe(access, api, nodes, seen.picture.nodes, Patience(dns=3) if was_broken else Patience())
    ours, others = blame([*others, *tried], touched if was_broken else {*touched, ADDONS})
    if ours:
        raise _fail(ours)
    return others
