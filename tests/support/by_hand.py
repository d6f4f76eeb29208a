"""Clusters that kubeadm's own steps made, for Keelyard to adopt."""

import json
import re

import yaml

from components.addons import manifests
from components.config import parse
from tools.sandbox.lan import hosts
from tools.sandbox.stackfile import StackFile

from .cluster import Cluster
from .stack import GONE, ROOT, eventually

KUBEADM = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration"}


class HandMade(Cluster):
    def on(self, address, script, **options):
        """As its owner would."""
        return self.run("ssh", "-F", self.folder / "ssh_config", address, "bash -s", stdin=script, **options).stdout

    def make(self, names, settings, kubelet=None, addons=None):
        """`names` has each host's name by its address, control planes first. `addons` may edit Keelyard's manifests."""
        self.configure()
        self.folder = self.home.path / "by-hand"
        self.folder.mkdir()
        self.old_kubeconfig = self.folder / "kubeconfig"
        blocks = [f"Host {name}\nHostName {address}" for address, name in names.items()]
        blocks += ["Host *\nUser root\nBatchMode yes\nStrictHostKeyChecking accept-new\nLogLevel ERROR"]
        blocks += [f"UserKnownHostsFile {self.folder}/known_hosts\nIdentityFile {hosts.key(self.home, 'login')}"]
        (self.folder / "ssh_config").write_text("\n".join(blocks))
        for name in names.values():
            named = f"cloud-init status --wait; hostname {name}; echo {name} >/etc/hostname; "
            named += f"echo 127.0.1.1 {name} | tee -a /etc/hosts"
            eventually(lambda name=name, named=named: self.on(name, named, succeeds=None))
        config = parse(StackFile(self.workspace.stack_file(self.name)).settings(), default_name=self.name)
        own = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            **config.kubernetes.kubelet,
        }
        documents = [
            {**KUBEADM, "kubernetesVersion": f"v{config.kubernetes.version}", **settings},
            own | (kubelet or {}),
        ]
        (self.folder / "kubeadm.yaml").write_text(yaml.safe_dump_all(documents))
        objects = "\n---\n".join(json.dumps(one) for _, listed in manifests.for_stack(config, None) for one in listed)
        (self.folder / "addons.yaml").write_text(addons(objects) if addons else objects)
        env = {
            "KUBECONFIG": str(self.old_kubeconfig),
            "CONTROL_PLANES": str(len(self.settings["pools"]["control"]["hosts"])),
        }
        self.run(
            ROOT / "tools/bench/scripts/by-hand.sh",
            self.folder,
            "create",
            str(config.kubernetes.version),
            *names.values(),
            env=env,
        )
        (folder := self.home.path / "access" / self.name).mkdir(parents=True)
        (folder / "kubeconfig").write_text(self.old_kubeconfig.read_text())
        eventually(lambda: self.ready_nodes() == {*names.values()})

    def take_settings_from(self, report):
        """Does what the report says."""

        def edits(block, path):
            for key, value in block.items():
                is_whole = not isinstance(value, dict) or key in ("extraArgs", "kubelet", "auditPolicy")
                yield from (
                    [(f"{path}{key}", GONE if value is None else value)] if is_whole else edits(value, f"{path}{key}.")
                )

        text = re.search(r"any that is null:\s*\n(.*?)(\n\s*\n|\Z)", report, re.DOTALL)[1]
        return self.edit({path.removeprefix("keelyard:"): value for path, value in edits(yaml.safe_load(text), "")})

    def containers(self):
        """Those of every pod but the control planes' own, and etcd's."""
        pods = (
            pod
            for pod in self.get("pods", "-A")["items"]
            if pod["metadata"].get("labels", {}).get("component", "etcd") == "etcd"
        )
        return {
            pod["metadata"]["name"]: [one.get("containerID") for one in pod["status"].get("containerStatuses", ())]
            for pod in pods
        }
