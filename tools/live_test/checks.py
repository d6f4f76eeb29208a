"""Looks at the cluster from this computer, with the stack's outputs, as its owner would."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from components.config import StackConfig, plan_nodes

from .accounts import Account
from .errors import Failed
from .programs import Programs
from .stack import Stack

_PATIENCE = 180  # a balancer takes a while to see a new target
_SYSTEM = '. /etc/os-release && echo "$PRETTY_NAME, Linux $(uname -rm), cgroups on $(stat -fc %T /sys/fs/cgroup)"'


def look(stack: Stack, account: Account, config: StackConfig) -> Iterator[str]:
    """Yields what it has seen to work, and raises at the first thing that doesn't."""
    outputs, programs, nodes = stack.save_access(), stack.programs, plan_nodes(config)
    names = sorted(node.name for node in nodes)
    # The question that is asked after the destroy proves nothing unless it finds the machines now.
    machines = {thing.name for thing in account.things() if thing.kind in ("server", "VM", "VM id")}
    if unseen := [node.name for node in nodes if not {node.name, str(node.vm_id)} & machines]:
        raise Failed(f"the cloud's API does not list {', '.join(unseen)}")
    yield "the cloud's API lists the machines"

    programs.run("kubectl", "wait", "nodes", "--all", "--for=condition=Ready", "--timeout=120s", seconds=150)
    listed = json.loads(programs.run("kubectl", "get", "nodes", "--output=json"))["items"]
    found = {node["metadata"]["name"]: node["status"]["nodeInfo"] for node in listed}
    if sorted(found) != names:
        raise Failed(f"the cluster's nodes are {', '.join(found) or 'none'}, not {', '.join(names)}")
    for name, info in found.items():
        system = programs.run("ssh", "-F", "sshConfig", "-oBatchMode=yes", name, _SYSTEM).strip()
        yield f"{name} is Ready and takes SSH: {info['kubeletVersion']}, {info['containerRuntimeVersion']}, {system}"

    manifest = Path(__file__).with_name("page.yaml").read_text().replace("CLUSTER", config.name)
    programs.run("kubectl", "apply", "-f", "-", stdin=manifest)
    programs.run("kubectl", "rollout", "status", "deployment/page", "--timeout=300s", seconds=330)
    _fetch(programs, config.name, "kubectl", "exec", "deployment/page", "--", "wget", "-qO-", "http://page")
    yield "a pod reaches a Service by its name"

    if front := next((node.address for node in nodes if node.serves_ingress), None):
        url = f"http://{outputs.get('ingressAddress', front)}/"
        _fetch(programs, config.name, "curl", "-qfsS", "--noproxy", "*", "-m10", "-HHost: page.test", url)
        yield "this computer gets the page through ingress"


def _fetch(programs: Programs, cluster: str, *command: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            if (page := programs.run(*command)).strip() == f"Hello from {cluster}":
                return
            raise Failed(f"{command[-1]} gave another page than the test's", page)
        except Failed:
            if time.monotonic() > deadline:
                raise
        time.sleep(2)


def evidence(stack: Stack) -> str:
    """What a failed cluster looked like, as it is about to be destroyed."""
    seen = ""
    if (stack.folder / "kubeconfig").exists():
        with suppress(Failed):
            for what in (("nodes,pods", "--output=wide"), ("events", "--field-selector=type=Warning")):
                seen += stack.programs.run("kubectl", "get", *what, "--all-namespaces", seconds=20)
    return seen
