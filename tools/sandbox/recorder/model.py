"""A cluster as kubectl and etcdctl show it. It stops answering without quorum, and notes what would do harm."""

import json
import re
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


def _key(manifest: Record) -> str:
    return f"{manifest['kind']} {manifest['metadata'].get('namespace', '')}/{manifest['metadata']['name']}"


def _row(template: str, item: Record) -> str:
    """Follows the one form of JSONPath that Keelyard asks for: fields with tabs between."""
    cells = []
    for path in re.findall(r"\{\.(.*?)\}", template):
        found: list[Any] = [item]
        for step in re.split(r"(?<!\\)\.", path):
            key = step.removesuffix("[*]").replace("\\", "")
            found = [one[key] for one in found if key in one]
            found = [inner for one in found for inner in one] if step.endswith("[*]") else found
        cells.append(" ".join(one if isinstance(one, str) else json.dumps(one) for one in found))
    return "\t".join(cells) + "\n"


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
        self.objects: Record = record.setdefault("objects", {})  # those applied that have no list of their own

    def join(self, name: str, address: str, labels: Record, version: str, *, is_control_plane: bool) -> None:
        labels = {**labels, **({ROLE: ""} if is_control_plane else {})}
        metadata = {"name": name, "labels": labels, "creationTimestamp": "2020-01-01T00:00:00Z"}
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
            case ["get", "--raw", "/metrics"]:
                return 0, f"process_start_time_seconds {self.record.get('apiStarted', 0):.11e}\n", ""
            case ["get", "--raw", path] if path.endswith("/proxy/configz"):
                return 0, json.dumps({"kubeletconfig": self.record["kubelets"][path.split("/")[4]]}), ""
            case ["get", "lease", *_]:
                return 0, json.dumps(self.record["lease"]) if "lease" in self.record else "", ""
            case ["get", "-f", "-", *_]:
                found = filter(None, map(self._find, json.loads(stdin)["items"]))
                return 0, json.dumps({"items": [*found]}), ""
            case ["get", "crd", *names, "--ignore-not-found", "-o", "name"]:
                return 0, "".join(f"crd/{name}\n" for name in names if name in self.record.get("crds", ())), ""
            case ["get", "configmap/kube-proxy", *_]:
                return 0, json.dumps({"items": [*self._kube_proxy.values()]}), ""
            case ["patch", kind, "kube-proxy", *_, patch]:
                _merge(self._kube_proxy[kind], json.loads(patch))
            case ["replace", "--force", *_]:
                self._named("storageclasses", (given := json.loads(stdin))["metadata"]["name"]).update(given)
            case ["patch", "pv", name, "-p", patch]:
                _merge(self._named("persistentvolumes", name), json.loads(patch))
            case ["label", "namespace", *flags, name, label]:
                return self._label_namespace(name, label, dry_run="--dry-run=server" in flags)
            case ["replace", *_]:
                self.record["lease"] = json.loads(stdin)
            case ["get", kinds, *rest, "-o", form] if form.startswith("jsonpath={range"):
                items = [item for kind in kinds.split(",") for item in self._items(kind, " ".join(rest))]
                return 0, "".join(_row(form, item) for item in items), ""
            case ["get", kind, *rest]:
                return 0, json.dumps({"items": self._items(kind, " ".join(rest))}), ""
            case ["exec", "-n", _, pod, "--", "etcdctl", *rest]:
                return self._etcdctl(pod.removeprefix("etcd-"), [word for word in rest if word[:2] != "--"])
            case ["apply", *flags] if "--dry-run=server" not in flags:
                self._apply(stdin)
            case ["apply" | "wait" | "rollout", *_]:
                pass
            case ["delete", "rolebindings,clusterrolebindings", *_, selector]:
                for key, one in [*self.objects.items()]:
                    if one["metadata"].get("labels", {}).get("keelyard/grant", "") not in selector:
                        del self.objects[key]
            case ["patch", "daemonset", "-n", _, name, "-p", patch]:
                _merge(self.record.setdefault("patches", {}).setdefault(name, {}), json.loads(patch))
            case ["create", "--raw", path, *_] if path.endswith("/eviction"):
                return self._evict(path.split("/")[-2])
            case ["create", *_]:
                self.record["probes"] = json.loads(stdin)["items"]
            case ["delete", "pod", "-n", _, *names]:
                for pods in self.pods.values():
                    pods[:] = [pod for pod in pods if pod not in names or pod in self.record.get("stuck", ())]
            case ["delete", "pods", *_]:
                self.record["probes"] = []
            case ["delete", kinds, *_] if kinds.startswith("lease,"):
                self.record.pop("lease", None)
                for key in [key for key in self.objects if key.endswith("/keelyard-maintenance")]:
                    del self.objects[key]
            case ["delete", kinds, "-n", _, "-l", label, *_]:
                for key, one in [*self.objects.items()]:
                    if f"{one['kind'].lower()}s" in kinds.split(",") and label in one["metadata"].get("labels", {}):
                        del self.objects[key]
            case ["delete", "lease/keelyard-joiner", *_]:
                self.record.pop("leases", None)
            case ["delete", "secret", name, *_]:
                self.objects.pop(f"Secret kube-system/{name}", None)
            case ["taint", "node", name, "--overwrite", *taints] if name in self.nodes:
                parts = (re.fullmatch(r"([^=:]+)=?(.*):(\w+)", taint) for taint in taints)
                self.nodes[name]["spec"]["taints"] = [{"key": p[1], "value": p[2], "effect": p[3]} for p in parts if p]
            case ["delete", "node", name, *_]:
                self.nodes.pop(name, None)
            case ["drain", name, *flags] if name in self.nodes:
                self.nodes[name]["spec"]["unschedulable"] = True
                if "--force" not in flags and (bare := {*self.pods[name]} & {*self.record.get("bare", ())}):
                    refusal = "cannot delete Pods that declare no controller (use --force to override)"
                    return 1, "", f"{refusal}: {', '.join(f'default/{pod}' for pod in sorted(bare))}"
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

    def _evict(self, pod: str) -> Reply:
        """Its controller makes a new one at once."""
        for node, pods in self.pods.items():
            if pod in pods and node in self.record.get("budgets", ()):
                return 1, "", "Error from server: Cannot evict pod as it would violate the pod's disruption budget."
        self.record.setdefault("evicted", []).append(pod)
        return 0, "", ""

    @property
    def _kube_proxy(self) -> Record:
        metadata = {"name": "kube-proxy", "namespace": "kube-system"}
        usual = {
            "configmap": {"kind": "ConfigMap", "metadata": metadata, "data": {"config.conf": "{}"}},
            "daemonset": {"spec": {"template": {"metadata": {}}}},
        }
        found: Record = self.record.setdefault("kube-proxy", usual)
        return found

    def _apply(self, text: str) -> None:
        """Takes a JSON document on each line. Of CRDs, which may be YAML, it keeps only the names."""
        if text.startswith("# YAML"):
            names = re.findall(r'^  name: (\S+)$|"name": "([^"]+\.[^"]+)"', text, re.MULTILINE)
            self.record["crds"] = sorted({*self.record.get("crds", ()), *map("".join, names)})
            return
        for document in map(json.loads, text.splitlines()):
            for one in document.get("items", [document]):
                if found := self._find(one):
                    _merge(found, one)
                elif one["kind"] == "Namespace":
                    self.record.setdefault("namespaces", []).append(one)
                elif one["kind"] == "Lease":
                    self.record["lease"] = one
                else:
                    one["metadata"].setdefault("creationTimestamp", "2025-01-01T00:00:00Z")
                    self.objects[_key(one)] = one

    def _find(self, wanted: Record) -> Record | None:
        name = wanted["metadata"]["name"]
        match wanted["kind"]:
            case "Namespace":
                found = self._named("namespaces", name)
            case "Node":
                found = self.nodes.get(name, {})
            case "Lease":
                found = self.record.get("lease", {})
            case "ConfigMap" if name == "kube-proxy":
                found = self._kube_proxy["configmap"]
            case _:
                found = self.objects.get(_key(wanted), {})
        if found:  # what joined or was planted may lack these
            for key in ("apiVersion", "kind", "metadata"):
                found.setdefault(key, wanted[key])
        return found or None

    def _items(self, kind: str, options: str) -> list[Record]:
        if kind == "nodes":
            return [self._node(name) for name in sorted(self.nodes)]  # the API lists by name
        if kind == "configmaps" and "extension-apiserver-authentication" in options:
            return [{"data": {}}]
        autoscaler = self.objects.get("Deployment kube-system/keelyard-autoscaler")
        if autoscaler and "cluster-autoscaler-status" in options:
            groups = re.findall(r'"--nodes=[^"]*:([^":]+)"', json.dumps(autoscaler))
            return [{"data": {"status": json.dumps({"nodeGroups": [{"name": group} for group in groups]})}}]
        if autoscaler and "-l keelyard/role " in options and "deployments" in kind:
            return [_workload("Deployment", "keelyard-autoscaler", "", replicas=1, updatedReplicas=1, readyReplicas=1)]
        if kind == "configmaps":
            maps = (one for one in self.objects.values() if one["kind"] == "ConfigMap")
            if label := re.search(r"-l (\S+)", options):
                return [one for one in maps if label[1] in one["metadata"].get("labels", {})]
            return [one for one in maps if f"metadata.name={one['metadata']['name']} " in options]
        if kind == "pods" and "status.phase=Pending" in options:
            return list(self.record.get("pending", ()))
        if kind == "pods" and "-l " not in options:
            nodes = [node for node in self.pods if f"spec.nodeName={node}," in options or "nodeName" not in options]
            return [self._pod(name, node) for node in nodes for name in self.pods[node]]
        if "keelyard/run=" in options:
            status = {"phase": "Running", "podIP": "10.244.0.2"}
            return [{**pod, "metadata": {"name": "probe"}, "status": status} for pod in self.record["probes"]]
        if "app.kubernetes.io/name=flannel" in options:
            ready = {"conditions": [{"type": "Ready", "status": "True"}]}
            return [{"spec": {"nodeName": node}, "status": ready} for node in self.nodes if node not in self.down]
        if kind == "pods":
            return []
        if "k8s-app=kube-proxy" in options:
            return [_workload("DaemonSet", "kube-proxy", f"registry.k8s.io/kube-proxy:v{self.record['proxy']}")]
        if "k8s-app=kube-dns" in options:
            return [_workload("Deployment", "coredns", "coredns", replicas=2, updatedReplicas=2, readyReplicas=2)]
        return list(self.record.get(kind, ()))

    def _node(self, name: str) -> Record:
        node, ready = self.nodes[name], {"type": "Ready", "status": str(name not in self.down)}
        return {**node, "status": {**node["status"], "conditions": [ready]}}

    def _pod(self, name: str, node: str) -> Record:
        owners = (
            [] if name in self.record.get("bare", ()) else [{"kind": "ReplicaSet", "name": "app", "controller": True}]
        )
        ending = {"deletionTimestamp": "2027-01-01T00:00:00Z"} if name in self.record.get("stuck", ()) else {}
        place: Record = {"namespace": "default"}
        if name in self.record.get("dns", ()):
            place = {"namespace": "kube-system", "labels": {"k8s-app": "kube-dns"}}
        created = "2026" if name in self.record.get("evicted", ()) else "2024"
        metadata = {
            "name": name,
            "uid": name,
            "creationTimestamp": f"{created}-01-01T00:00:00Z",
            "ownerReferences": owners,
        }
        token = {"name": "token", "projected": {"sources": [{"serviceAccountToken": {}}]}}
        spec = {"nodeName": node, "priority": self.record.get("priorities", {}).get(name, 0), "volumes": [token]}
        return {"metadata": {**place, **metadata, **ending}, "spec": spec}

    def _named(self, kind: str, name: str) -> Record:
        found: Record = next((item for item in self.record.get(kind, ()) if item["metadata"]["name"] == name), {})
        return found

    def _label_namespace(self, name: str, label: str, *, dry_run: bool) -> Reply:
        """`privileged` in the record has, by namespace, the pods that Pod Security's baseline would refuse."""
        key, _, level = label.partition("=")
        if not dry_run:
            _merge(self._named("namespaces", name), {"metadata": {"labels": {key: level}}})
        pods = self.record.get("privileged", {}).get(name, ()) if level != "privileged" else ()
        heading = f'existing pods in namespace "{name}" violate the new PodSecurity enforce level "{level}:latest"'
        warnings = [heading, *(f"{pod}: privileged" for pod in pods)] if pods else []
        return 0, "", "\n".join(f"Warning: {warning}" for warning in warnings)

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
