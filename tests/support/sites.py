"""Tries the network between the nodes of a cluster with several sites. Each node has a pod of its own name."""

import json
from contextlib import contextmanager
from itertools import permutations

from tools.sandbox.world import lifecycle

from .stack import eventually

_TEXT = "for-pods-only"
_SERVE = f"yes {_TEXT} | head -c 10000000 >/tmp/big; echo ok >/tmp/index.html; echo up; exec httpd -f -p 8080 -h /tmp"


def serve_on(cluster, *nodes):
    for node in nodes:
        spec = {"nodeName": node, "tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 0}
        spec["containers"] = [{"name": "web", "image": "busybox:1.37", "command": ["sh", "-c", _SERVE]}]
        metadata = {"name": node, "labels": {"on": node}}
        cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        service = {"selector": {"on": node}, "ports": [{"port": 8080}]}
        cluster.apply({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service})


def stop_serving(cluster):
    cluster.kubectl("delete", "pods", "-l", "on", "--force")


def in_pod(cluster, node, script):
    return cluster.run("kubectl", "--request-timeout=90s", "exec", node, "--", "sh", "-c", script, succeeds=None).stdout


def reaches(cluster, source, target):
    """By a Service's name, so DNS must work too."""
    return in_pod(cluster, source, f"timeout 5 wget -qO- http://{target}.default.svc.cluster.local:8080") == "ok\n"


def assert_all_pass(cluster, *nodes):
    """Ten megabytes each way, and packets that TCP doesn't size, as large as a pod at Hetzner can send."""
    serve_on(cluster, *nodes)
    for source, target in permutations(nodes, 2):
        eventually(lambda: reaches(cluster, source, target), 300)  # noqa: B023
        fetch = f"timeout 80 wget -qO- http://{target}:8080/big | cmp - /tmp/big && echo same"
        assert in_pod(cluster, source, fetch) == "same\n", (source, target)
        address = cluster.get("pod", target)["status"]["podIP"]
        assert " 0% packet loss" in in_pod(cluster, source, f"ping -c 1 -W 5 -s 1372 {address}"), (source, target)
    assert {cluster.kubectl("logs", node) for node in nodes} == {"up\n"}


@contextmanager
def capture(cluster):
    """What enters or leaves any site, counted by kind."""
    tap, seen = cluster.start(*lifecycle.python("capture"), _TEXT), {}
    assert tap.stdout.readline() == "started\n"
    try:
        yield seen
    finally:
        seen |= json.loads(tap.communicate("")[0])


def links(cluster):
    status = json.loads(cluster.run("keelyard", "status", "--json", succeeds=None).stdout)
    return {link["node"]: link for link in status["links"]}


def sites_of(cluster):
    return {name: node["metadata"]["labels"].get("keelyard/site") for name, node in cluster.nodes().items()}
