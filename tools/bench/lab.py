"""Booted machines behind a balancer, which either side of a comparison turns into a cluster."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from tools.sandbox import access, commands, demo
from tools.sandbox.errors import SandboxError
from tools.sandbox.home import Home
from tools.sandbox.lan import hosts
from tools.sandbox.product import config
from tools.sandbox.workspace import Workspace

ROOT = Path(__file__).parents[2]
HOME = Home(Path("/var/lib/keelyard-bench"))
OLD, NEW = "1.33.4", "1.34.3"
ENDPOINT = "k8s.example.com"
_POOLS = {"control": "192.168.1.1", "general": "192.168.1.2"}  # a node's number ends its address
ADDRESSES = {f"dev-{pool}-{key}": f"{start}{key}" for pool, start in _POOLS.items() for key in (1, 2, 3)}
*NODES, SPARE = ADDRESSES


def write_stack(workspace: Workspace, settings: dict[str, Any]) -> config.StackConfig:
    file = workspace.home.path / "Pulumi.dev.yaml"
    file.write_text(yaml.safe_dump({"config": {f"keelyard:{key}": value for key, value in settings.items()}}))
    return commands.configure(workspace, ROOT, file)


def timed(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        with suppress(SandboxError):
            if condition():
                return
        time.sleep(0.5)
    raise SandboxError("the cluster did not get there within 5 minutes, so there are no figures.")


class Lab:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.folder = workspace, workspace.home.path / "bench"
        self.folder.mkdir()
        self.kubeconfig = Path(workspace.environment("dev")["KUBECONFIG"])
        self.kubeconfig.parent.mkdir(parents=True)
        self.edit(OLD, workers=3)
        blocks = [f"Host {name}\nHostName {address}" for name, address in ADDRESSES.items()]
        blocks += ["Host *\nUser root\nBatchMode yes\nStrictHostKeyChecking accept-new\nLogLevel ERROR"]
        blocks += [f"UserKnownHostsFile {self.folder}/known_hosts\nIdentityFile {hosts.key(workspace.home, 'login')}"]
        (self.folder / "ssh_config").write_text("\n".join(blocks))
        for name in ADDRESSES:
            self._wait_for_boot(name)

    def _wait_for_boot(self, name: str) -> None:
        """It is named after its node, as a cloud's is. kubeadm waits 10 s for a name that doesn't resolve."""
        booted = f"cloud-init status --wait; hostname {name}; echo 127.0.1.1 {name} | tee -a /etc/hosts"
        until(lambda: self._ssh(name, booted))

    def _ssh(self, name: str, command: str) -> str:
        return self.workspace.run("ssh", "-F", self.folder / "ssh_config", name, command)

    def edit(self, version: str, workers: int, control_planes: int = 3, **more: object) -> config.StackConfig:
        def pool(name: str, count: int) -> dict[str, Any]:
            return {str(key): {"address": f"{_POOLS[name]}{key}", "user": "root"} for key in range(1, count + 1)}

        pools = {
            "control": {"role": "control-plane", "hosts": pool("control", control_planes)},
            "general": {"hosts": pool("general", workers)},
        }
        settings = {"kubernetes": {"version": version}, "apiEndpoint": {"host": ENDPOINT}, "pools": pools, **more}
        return write_stack(self.workspace, settings)

    def deploy_page(self) -> None:
        self.workspace.run("kubectl", "apply", "-f", "-", stdin=demo.manifest("example.com"))

    def wait_until_serving(self, version: str, count: int, through: str) -> None:
        """The finishing line: so many nodes are Ready at this version, and that worker serves the page."""

        def all_ready() -> bool:
            nodes = json.loads(self.workspace.run("kubectl", "get", "nodes", "-o", "json"))["items"]
            states = [
                (node["status"]["nodeInfo"]["kubeletVersion"], condition["status"])
                for node in nodes
                for condition in node["status"].get("conditions", ())
                if condition["type"] == "Ready"
            ]
            return states == [(f"v{version}", "True")] * count

        page = ("curl", "-fsS", "--max-time", "2", "-H", "Host: hello.example.com", f"http://{ADDRESSES[through]}")
        until(lambda: "Hello" in self.workspace.run(*page) and all_ready())


@contextmanager
def sandbox() -> Iterator[Workspace]:
    commands.down(HOME)
    try:
        yield commands.start(HOME)
    finally:
        commands.down(HOME)


@contextmanager
def booted() -> Iterator[Lab]:
    with sandbox() as workspace:
        yield Lab(workspace)


def on_hetzner(control_planes: int, workers: int, **hetzner: object) -> dict[str, Any]:
    return {
        "kubernetes": {"version": NEW},
        "hetzner": {"location": "fsn1", "adminCidrs": ["203.0.113.7/32"], **hetzner},
        "pools": {"control": {"role": "control-plane", "count": control_planes}, "general": {"count": workers}},
    }


def up(workspace: Workspace, settings: dict[str, Any]) -> float:
    """Returns the seconds that `pulumi up` took."""
    write_stack(workspace, settings)
    seconds = timed(lambda: workspace.run("pulumi", "up", "--yes", "--skip-preview"))
    access.refresh(workspace)
    return seconds
