"""A cluster as kubectl and etcdctl show it. It stops answering without quorum, and notes what would do harm."""

import json
from collections.abc import Sequence
from typing import Any

Record = dict[str, Any]
Reply = tuple[int, str, str]  # status, standard output, standard error

ROLE = "node-role.kubernetes.io/control-plane"


def _merge(into: Record, patch: Record) -> None:
    for key, value in patch.items():
        if isinstance(value, dict):
            _merge(into.setdefault(key, {}), value)
        elif value is None:
            into.pop(key, None)
        else:
            into[key] = value


def _workload(kind: str, name: str, image: str, **status: int) -> Record:
    metadata, spec = {"name": name, "namespace": "kube-system", "generation": 1}, {"containers": [{"image": image}]}
    return {
        "kind": kind,
        "metadata": metadata,
        "spec": {"template": {"spec": spec}},
        "status": {"observedGeneration": 1, **status},
    }


class Model:
    """All that it knows is in `record`, which is plain JSON."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.nodes: Record = record.setdefault("nodes", {})
        self.members: Record = record.setdefault("members", {})  # by name
        self.pods: dict[str, list[str]] = record.setdefault("pods", {})  # by node
        self.down: list[str] = record.setdefault("down", [])  # machines that are off, or gone
        self.harm: list[str] = record.setdefault("harm", [])

    def join(self, name: str, address: str, labels: Record, version: str, *, is_control_plane: bool) -> None:
        metadata = {"name": name, "labels": {**labels, **({ROLE: ""} if is_control_plane else {})}}
        self.nodes[name] = {"metadata": metadata, "spec": {}, "status": {"nodeInfo": {"kubeletVersion": f"v{version}"}}}
        self.pods[name] = [f"app-on-{name}"]
        self.down[:] = [other for other in self.down if other != name]
        self.record.setdefault("proxy", version)
        if is_control_plane:
            if name in self.members:
                self.harm.append(f"{name} was wiped while it was a member")
            self.record["ids"] = self.record.get("ids", 2**63) + 1
            self.members[name] = {"id": self.record["ids"], "address": address, "version": "3.7.0"}

    def let_pods_back(self, name: str) -> None:
        if name in self.nodes and self.nodes[name]["metadata"].get("annotations", {}).pop("keelyard/cordoned", None):
            self.nodes[name]["spec"].pop("unschedulable", None)

    def delete_machine(self, name: str) -> None:
        if name in self.members or self.pods.get(name):
            self.harm.append(f"{name} was deleted while it was a member, or had pods")
        self.down.append(name)

    def has_quorum(self, without: str = "") -> bool:
        voters = [name for name, member in self.members.items() if name != without and not member.get("isLearner")]
        return 2 * sum(name not in self.down for name in voters) > len(voters)

    def kubectl(self, words: Sequence[str], stdin: str = "") -> Reply:
        if not self.has_quorum():
            return 1, "", "Error from server: etcdserver: request timed out"
        match words:
            case ["get", "lease", *_]:
                return 0, json.dumps(self.record["lease"]) if "lease" in self.record else "", ""
            case ["replace", *_]:
                self.record["lease"] = json.loads(stdin)
            case ["get", kind, *rest]:
                return 0, json.dumps({"items": self._items(kind, " ".join(rest))}), ""
            case ["exec", "-n", _, pod, "--", "etcdctl", *rest]:
                return self._etcdctl(pod.removeprefix("etcd-"), [word for word in rest if word[:2] != "--"])
            case ["apply" | "wait", *_] | ["delete", "rolebindings,clusterrolebindings", *_]:
                pass
            case ["patch", "daemonset", "-n", _, name, "-p", patch]:
                _merge(self.record.setdefault("patches", {}).setdefault(name, {}), json.loads(patch))
            case ["create", *_]:
                self.record["probes"] = json.loads(stdin)["items"]
            case ["delete", "pods", *_]:
                self.record["probes"] = []
            case ["delete", kinds, *_] if kinds.startswith("lease,"):
                self.record.pop("lease", None)
            case ["delete", "node", name, *_]:
                self.nodes.pop(name, None)
            case ["drain", name, *flags] if name in self.nodes:
                self.nodes[name]["spec"]["unschedulable"] = True
                if name in self.record.get("budgets", ()) and "--disable-eviction" not in flags:
                    error = f'error when evicting pods/"app-on-{name}" -n "default"'
                    reason = "Cannot evict pod as it would violate the pod's disruption budget."
                    slow = 'error when waiting for pod "dns" in namespace "a" to terminate: context deadline exceeded'
                    lines = (f"{error} (will retry after 5s): {reason}", f"{error}: global timeout reached: 5s", slow)
                    return 1, "", "\n".join(lines)
                self.pods[name] = []
            case ["patch", "node", name, "-p", patch] if name in self.nodes:
                _merge(self.nodes[name], json.loads(patch))
            case ["label" | "annotate" as verb, "node", *names, "--overwrite", change] if {*names} <= {*self.nodes}:
                key, has_value, value = change.partition("=")
                entry = {key: value} if has_value else {key.removesuffix("-"): None}
                for name in names:
                    _merge(self.nodes[name]["metadata"], {"labels" if verb == "label" else "annotations": entry})
            case _:
                return 1, "", f"error: the model has no answer to: {' '.join(words)}"
        return 0, "", ""

    def _items(self, kind: str, options: str) -> list[Record]:
        if kind == "nodes":
            ready = {name: [{"type": "Ready", "status": str(name not in self.down)}] for name in self.nodes}
            return [
                {**node, "status": {**node["status"], "conditions": ready[name]}} for name, node in self.nodes.items()
            ]
        if kind == "pods" and "-l " not in options:
            names = (pod for node, pods in self.pods.items() for pod in pods if f"spec.nodeName={node}," in options)
            return [{"metadata": {"namespace": "default", "name": name}} for name in names]
        if "keelyard/run=" in options:
            status = {"phase": "Running", "podIP": "10.244.0.2"}
            return [{**pod, "metadata": {"name": "probe"}, "status": status} for pod in self.record["probes"]]
        if "k8s-app=kube-proxy" in options:
            return [_workload("DaemonSet", "kube-proxy", f"registry.k8s.io/kube-proxy:v{self.record['proxy']}")]
        if "k8s-app=kube-dns" in options:
            return [_workload("Deployment", "coredns", "coredns", replicas=2, updatedReplicas=2, readyReplicas=2)]
        return list(self.record.get(kind, ()))

    def _etcdctl(self, node: str, words: Sequence[str]) -> Reply:
        if node in self.down or node not in self.members:
            return 1, "", f'Error from server (NotFound): pods "etcd-{node}" not found'
        ids = {f"{member['id']:x}": name for name, member in self.members.items()}
        urls = {name: f"https://{member['address']}:2379" for name, member in self.members.items()}
        up = {name: member for name, member in self.members.items() if name not in self.down}
        if self.record.get("leader") not in up:
            self.record["leader"] = min(up)
        answer: object = None
        match words[:2]:
            case ["member", "list"]:
                peers = {name: {"peerURLs": [url.replace(":2379", ":2380")]} for name, url in urls.items()}
                learners = {name: {"isLearner": True} for name, member in self.members.items() if "isLearner" in member}
                listed = [{"ID": int(id, 16), "name": n, **peers[n], **learners.get(n, {})} for id, n in ids.items()]
                return 0, json.dumps({"members": listed}), ""
            case ["endpoint", "health"]:
                answer = [{"endpoint": url, "health": n in up and "isLearner" not in up[n]} for n, url in urls.items()]
            case ["endpoint", "status"]:
                leader = self.members[self.record["leader"]]["id"]
                statuses = (
                    {"header": {"member_id": m["id"]}, "version": m["version"], "leader": leader} for m in up.values()
                )
                answer = [{"Status": status} for status in statuses]
            case ["move-leader", successor] if successor in ids:
                self.record["leader"] = ids[successor]
                return 0, "", ""
            case ["member", "remove"] if words[2] in ids:
                if not self.has_quorum(without=ids[words[2]]):
                    self.harm.append(f"etcd had to refuse the removal of {ids[words[2]]}")
                    return 1, "", "Error: etcdserver: unhealthy cluster"
                del self.members[ids[words[2]]]
                return 0, "", ""
        is_whole = answer is not None and len(up) == len(self.members)
        return int(not is_whole), json.dumps(answer) if answer else "", "" if is_whole else "Error: unhealthy cluster"
