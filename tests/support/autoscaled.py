"""A cluster with the autoscaled pool `burst`, and a load that needs it."""

import json

from tools.sandbox.api.hetzner import TOKEN

from .cluster import Cluster
from .stack import edited, eventually
from .stacks import SMALL

POOL = {"autoscale": {"max": 2}, "labels": {"tier": "burst"}, "taints": ["burst=yes:NoSchedule"]}
AUTOSCALED = edited(SMALL, {"pools.burst": POOL})
GROUP = "hcloud/node-group"


def load(replicas):
    """Each pod takes more than half of a server."""
    container = {
        "name": "a",
        "image": "busybox:1.37",
        "command": ["sh", "-c", "echo working; sleep 99999"],
        "resources": {"requests": {"cpu": "1100m"}},
    }
    spec = {
        "nodeSelector": {"tier": "burst"},
        "tolerations": [{"key": "burst", "operator": "Exists"}],
        "terminationGracePeriodSeconds": 0,
        "containers": [container],
    }
    template = {"metadata": {"labels": {"app": "load"}}, "spec": spec}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "load"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": "load"}}, "template": template},
    }


def call_hetzner(stack, method, path, body=None):
    curl = f'curl -sS -X {method} -H "Authorization: Bearer {TOKEN}" --data-binary @- "$HCLOUD_ENDPOINT{path}"'
    return json.loads(stack.run("sh", "-c", curl, stdin=json.dumps(body or {})).stdout)


def order(stack, name, labels, **more):
    """Makes a server as anyone with the project's token could."""
    body = {"name": name, "server_type": "cpx22", "image": "debian-13", "location": "fsn1", "labels": labels}
    return call_hetzner(stack, "POST", "/servers", body | more)["server"]


def autoscaled_servers(stack):
    return {one["name"]: one for one in stack.at_hetzner("Server") if GROUP in one.get("labels", {})}


class AutoscaledCluster(Cluster):
    def burst_nodes(self):
        return {name: node for name, node in self.nodes().items() if name.startswith("dev-burst-")}

    def loaded_nodes(self):
        """Names the nodes on which a pod of the load runs."""
        pods = self.get("pods", "-l", "app=load")["items"]
        running = (
            pod for pod in pods if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        )
        return {pod["spec"]["nodeName"] for pod in running}

    def carry_load(self, replicas):
        self.apply(load(replicas))
        eventually(lambda: len(self.loaded_nodes()) == replicas, 400)
        return self.loaded_nodes()

    def status(self):
        return self.run("keelyard", "status", succeeds=None)
