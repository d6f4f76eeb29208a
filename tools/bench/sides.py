"""The two ways to do each job. The stack file has been edited by the time that one is called."""

import json
from pathlib import Path
from typing import Protocol

import yaml

from components.addons import manifests
from components.engine.site import Endpoint
from tools.sandbox.product import config

from . import timeline
from .lab import ENDPOINT, NEW, NODES, OLD, SPARE, Lab, timed


class Side(Protocol):
    def create(self, settings: config.StackConfig) -> None: ...
    def upgrade(self) -> None: ...
    def add_worker(self, version: str) -> None: ...


class ByHand:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    def _run(self, job: str, version: str, *nodes: str) -> None:
        script, count = Path(__file__).parent / "scripts/by-hand.sh", sum("control" in node for node in nodes)
        self._lab.workspace.run("env", f"CONTROL_PLANES={count}", script, self._lab.folder, job, version, *nodes)

    def create(self, settings: config.StackConfig) -> None:
        kubeadm, kubernetes = {"apiVersion": "kubeadm.k8s.io/v1beta4"}, settings.kubernetes
        documents = [
            {
                **kubeadm,
                "kind": "ClusterConfiguration",
                "kubernetesVersion": f"v{OLD}",
                "controlPlaneEndpoint": f"{ENDPOINT}:6443",
                "networking": {"podSubnet": str(kubernetes.pod_cidr)},
            },
            {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", **kubernetes.kubelet},
        ]
        api = Endpoint(ENDPOINT, settings.api_endpoint.port, ENDPOINT)
        addons = [item for _, items in manifests.for_stack(settings, None, api) for item in items]
        (self._lab.folder / "kubeadm.yaml").write_text(yaml.safe_dump_all(documents))
        (self._lab.folder / "addons.yaml").write_text("\n---\n".join(map(json.dumps, addons)))
        self._run("create", OLD, *sorted(node.name for node in config.plan_nodes(settings)))

    def upgrade(self) -> None:
        self._run("upgrade", NEW, *NODES)

    def add_worker(self, version: str) -> None:
        self._run("add-worker", version, SPARE)


class Keelyard:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self.timelines: dict[str, timeline.Timeline] = {}

    def _up(self, job: str) -> None:
        self.timelines[job] = timeline.of_up(self._lab.workspace)

    def create(self, settings: config.StackConfig) -> None:
        self._up("create")
        kubeconfig = self._lab.workspace.run("pulumi", "stack", "output", "--show-secrets", "kubeconfig")
        self._lab.kubeconfig.write_text(kubeconfig)

    def upgrade(self) -> None:
        self._up("upgrade")

    def add_worker(self, version: str) -> None:
        self._up("add-worker")

    def time_idle_up(self) -> float:
        return timed(lambda: self._lab.workspace.run("pulumi", "up", "--yes", "--skip-preview", "--expect-no-changes"))
