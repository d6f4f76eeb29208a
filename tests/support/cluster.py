"""Looks into a stack's real cluster."""

import base64
import json
import os
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

from components.config import parse, plan_nodes
from tools.sandbox import demo
from tools.sandbox.nodes.machine import Machine
from tools.sandbox.stackfile import StackFile
from tools.sandbox.tools.kubernetes import QUICKEST
from tools.sandbox.world import lifecycle

from . import released
from .stack import ROOT, Stack, eventually

_ETCD_FLAGS = [
    f"--{flag}=/etc/kubernetes/pki/etcd/{file}"
    for flag, file in (("cacert", "ca.crt"), ("cert", "peer.crt"), ("key", "peer.key"))
]

WAY_OUT = "curl -fs -m 3 -o /dev/null https://pkgs.k8s.io/core:/stable:/v1.34/deb/Release.key"

# Edits that save time where the test is about something else.
NO_UPDATES = {"maintenance.securityUpdates": False}
# A container that ends, as the controller manager does without the API, starts again in 2 s, not in ever more.
QUICK = {
    **NO_UPDATES,
    "kubernetes.kubelet.featureGates": {"KubeletCrashLoopBackOffMax": True},
    "kubernetes.kubelet.crashLoopBackOff": {"maxContainerRestartPeriod": "2s"},
}
BARE = {**QUICK, "ingress.controller": "none", "kubernetes.networkPolicy": False}
# A lost node is NotReady after 15 s, not 50. Not for tests under load, where a slow heartbeat would cost requests.
QUICK_TO_NOTICE = {
    "kubernetes.kubelet.nodeLeaseDurationSeconds": 12,
    "kubernetes.controllerManager.extraArgs": {"node-monitor-grace-period": "15s"},
}


def record(figures):
    """The figures are the benchmark's business. No test asserts on them."""
    print(figures)
    if file := os.environ.get("KEELYARD_FIGURES"):
        with Path(file).open("a") as lines:
            print(json.dumps({"test": os.environ["PYTEST_CURRENT_TEST"], **figures}), file=lines)


class Cluster(Stack):
    @classmethod
    def from_example(cls, workspace, path):
        """On a Kubernetes that needs no build."""
        settings = StackFile(ROOT / "examples" / path).settings()
        return cls(workspace, settings).edit({"kubernetes.version": QUICKEST})

    @classmethod
    def released(cls, workspace, settings, folder, *edits, release=released.NEWEST):
        """Up, as that release built and edited it. Its file then gets the upgrade steps, for today's code."""
        cluster = cls(workspace, settings, project=released.checkout(release, folder))
        cluster.set_faults(**released.WORLDS.get(release, {}))
        cluster.up()
        for edit in edits:
            cluster.edit(edit).up()
        cluster.set_faults()
        cluster.settings = released.upgraded(cluster.settings, release)
        cluster.project, cluster.first, cluster.first_boots = ROOT, cluster.lasting_parts(), cluster.boots()
        return cluster

    def boots(self):
        return {name: self.boot_id(name) for name in self.machines()}

    def assert_first_machines_untouched(self):
        assert self.lasting_parts() == self.first
        assert {name: self.boot_id(name) for name in self.first_boots} == self.first_boots

    @classmethod
    def serving(cls, workspace, settings):
        """Up, with the page deployed behind a budget, and with its `first` lasting parts noted."""
        cluster = cls(workspace, settings)
        cluster.up()
        cluster.deploy_page()
        cluster.keep_one_replica_up()
        cluster.first = cluster.lasting_parts()
        return cluster

    def lasting_parts(self):
        """What no change of machines may make anew: the kubeconfig, and an add-on."""
        return self.outputs()["kubeconfig"], self.get("daemonset", "-n", "kube-flannel", "flannel")["metadata"]["uid"]

    def kubectl(self, *words, **options):
        return self.run("kubectl", "--request-timeout=20s", *words, **options).stdout

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "-o", "json"))

    def apply(self, manifest):
        self.kubectl("apply", "-f", "-", stdin=manifest if isinstance(manifest, str) else json.dumps(manifest))

    def ssh(self, node, command, **options):
        return self.run("ssh", "-o", "ConnectTimeout=5", "-o", "BatchMode=yes", node, command, **options).stdout

    def on_machine(self, name, script, succeeds=True):
        """Runs the script as at the machine's console, so it needs no SSH."""
        return self.run(*Machine(self.home, name).runc, "exec", name, "sh", "-c", script, succeeds=succeeds)

    def sandbox(self, *words):
        """Runs `bin/sandbox`, as a user would."""
        environment = {**os.environ, "KEELYARD_SANDBOX": str(self.home.path)}
        done = subprocess.run(
            [ROOT / "bin/sandbox", *words], env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr
        return done.stdout

    def works(self, *words):
        return self.run(*words, succeeds=None).status == 0

    def nodes(self):
        return {node["metadata"]["name"]: node for node in self.get("nodes")["items"]}

    def ready_nodes(self):
        if not self.works("kubectl", "--request-timeout=5s", "get", "nodes"):
            return set()
        conditions = {name: node["status"]["conditions"] for name, node in self.nodes().items()}
        return {
            name
            for name, listed in conditions.items()
            if {"type": "Ready", "status": "True"}.items() <= listed[-1].items()
        }

    def kubelet_versions(self):
        return {node["status"]["nodeInfo"]["kubeletVersion"] for node in self.nodes().values()}

    def note(self, name):
        """Stores something by which to tell how far back a restore went."""
        self.kubectl("create", "secret", "generic", name, f"--from-literal=text=canary-{name}")

    def notes(self):
        stored = self.get("secrets")["items"]
        return {base64.b64decode(one["data"]["text"]).decode().removeprefix("canary-") for one in stored}

    def taints(self, node):
        return {f"{taint['key']}:{taint['effect']}" for taint in self.get("node", node)["spec"].get("taints", [])}

    def etcdctl(self, *words):
        labels = {name: node["metadata"]["labels"] for name, node in self.nodes().items()}
        node = max(name for name in self.ready_nodes() if "node-role.kubernetes.io/control-plane" in labels[name])
        return self.kubectl("exec", "-n", "kube-system", f"etcd-{node}", "--", "etcdctl", *_ETCD_FLAGS, *words)

    def etcd_members(self):
        members = json.loads(self.etcdctl("member", "list", "-w", "json"))["members"]
        return {member.get("name", "unstarted") + " (learner)" * member.get("isLearner", False) for member in members}

    def etcd_versions(self):
        listed = json.loads(self.etcdctl("endpoint", "status", "--cluster", "-w", "json"))
        return {member["Status"]["version"] for member in listed}

    def etcd_processes(self):
        """They differ once any member has been restarted."""
        members = (node.name for node in self.planned() if node.is_control_plane)
        return {name: self.ssh(name, "ps -C etcd -o pid=,lstart=") for name in members}

    def machines(self):
        existing = self.home.read("lan").get("hosts", {}).values()
        return {path.name for path in self.home.path.glob("machines/*") if path.name not in existing}

    def planned(self):
        return plan_nodes(parse(StackFile(self.workspace.stack_file(self.name)).settings(), default_name=self.name))

    def assert_matches_file(self):
        nodes = self.planned()
        assert self.ready_nodes() == self.nodes().keys() == {node.name for node in nodes}
        assert self.etcd_members() == {node.name for node in nodes if node.is_control_plane}
        made = {name for name in self.machines() if name.startswith(f"{self.name}-") and "-gateway" not in name}
        assert made == {node.name for node in nodes if not node.host}
        assert not [name for name, node in self.nodes().items() if node["spec"].get("unschedulable")]

    def deploy_page(self, domain="example.com"):
        self.apply(demo.manifest(domain))
        self.kubectl("rollout", "status", "deployment/hello", "--timeout=120s", "--request-timeout=0")

    def page(self, *curl):
        def fetch():
            result = self.run(
                "curl", "-fsS", "--max-time", "3", *(curl or ["https://hello.example.com"]), succeeds=None
            )
            return result.status == 0 and result.stdout

        return eventually(fetch)

    def flags_of(self, node, program):
        return self.ssh(node, f"tr '\\0' ' ' </proc/$(pgrep -nf '^{program} ')/cmdline").split()

    def boot_id(self, node):
        return self.ssh(node, "cat /proc/sys/kernel/random/boot_id; stat -c %y /run/sandbox")

    @contextmanager
    def under_load(self, url="https://hello.example.com", *, cut=False, kubeconfig=None):
        """Writes and fetches all through the block. Every write that was acknowledged must be there afterwards.

        With `cut`, a machine loses power, so requests may fail until its work has moved. The writer follows
        changes of the file `kubeconfig`. What this yields has each client's report once the block has ended.
        """
        prefix = f"probe-{secrets.token_hex(3)}"
        probe = self.start(*lifecycle.python("probe"), prefix, url, env=kubeconfig and {"KUBECONFIG": str(kubeconfig)})
        assert probe.stdout.readline() == "started\n", probe.stderr.read()
        reports = {}
        try:
            yield reports
        finally:
            reports |= json.loads(probe.communicate("")[0])
            record({name: {**report, "succeeded": len(report["succeeded"])} for name, report in reports.items()})
        for report in reports.values():  # a request may be cut, but the service may not go away
            allowed = 0.5 if cut else 0.02
            assert len(report["failures"]) <= max(5, len(report["succeeded"]) * allowed) < len(report["succeeded"]), (
                report
            )
        stored = set(self.kubectl("get", "configmaps", "-l", f"probe={prefix}", "-o", "name").split())
        assert {f"configmap/{prefix}-{number}" for number in reports["api"]["succeeded"]} <= stored

    def keep_one_replica_up(self):
        budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "hello"}}}
        self.apply(
            {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "hello"}, "spec": budget}
        )
