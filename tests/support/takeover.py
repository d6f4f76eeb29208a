"""The first run of today's code on a real cluster that a release built."""


def running_parts(cluster):
    """Returns what differs once a machine, a Node, a daemon or one of the page's pods is replaced or restarted."""
    nodes, pods = cluster.nodes(), cluster.get("pods", "-l", "app=hello")["items"]
    return {
        "boots": {name: cluster.boot_id(name) for name in {*nodes, *cluster.machines()}},
        "nodes": {name: node["metadata"]["uid"] for name, node in nodes.items()},
        "etcd": cluster.etcd_processes(),
        "daemons": {name: cluster.ssh(name, "ps -C kubelet,containerd,kube-apiserver -o pid=,comm=") for name in nodes},
        "pods": [(pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["containerID"]) for pod in pods],
    }


def _is_spent(step):
    """Tells whether it is a Command that does nothing when it is deleted."""
    return step["type"].startswith("command:") and not step["name"].endswith(("-release", "-leave", "-unlink"))


def take_over(cluster):
    """Runs `up`, which must disturb nothing, and again, which must have nothing to do. Deploy the page first."""
    before, outputs = running_parts(cluster), cluster.outputs()
    changes = cluster.up().changes
    assert not [change for change in changes if change.startswith("replaced")]
    assert not [step for step in cluster.steps if step["operation"] == "delete" and not _is_spent(step)]
    assert running_parts(cluster) == before
    assert cluster.outputs().items() >= outputs.items()
    cluster.assert_settled(refreshed=True)
