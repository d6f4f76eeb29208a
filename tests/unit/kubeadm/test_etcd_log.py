"""Why an upgrade writes 10,000 empty entries: three real members of etcd, on loopback, with and without them."""

import json
import socket
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.shell import step
from tests.support.stack import eventually
from tools.sandbox.internet import etcd

OLD, NEW = "3.5.26-0", "3.6.5-0"
# The node's etcd has TLS and a fixed port, and this one has neither.
NODE = """
echo "registry.k8s.io/etcd:$NEW" >"$STATE/etcd-image"
timeout() { local url=${*: -1}; "${@:2:3}" "${@: -3:2}" "$URL/v3/${url#*/v3/}"; }
"""


def free_url():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"http://127.0.0.1:{server.getsockname()[1]}"


class Member:
    def __init__(self, folder, name):
        self.folder, self.name, self.client, self.peer = folder, name, free_url(), free_url()

    def start(self, tag, members):
        flags = {
            "name": self.name,
            "data-dir": self.folder / self.name,
            "snapshot-count": 10_000,  # as kubeadm sets it
            "initial-cluster": ",".join(f"{member.name}={member.peer}" for member in members),
            "initial-cluster-state": "new" if len(members) == 1 else "existing",
            **dict.fromkeys(("listen-client-urls", "advertise-client-urls"), self.client),
            **dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), self.peer),
        }
        self.log = self.folder / f"{self.name}.log"
        command = [etcd.programs(tag)["usr/local/bin/etcd"], *(f"--{flag}={value}" for flag, value in flags.items())]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def ask(self, *words, stdin=""):
        command = [etcd.programs(NEW)["usr/local/bin/etcdctl"], f"--endpoints={self.client}", "-w", "json", *words]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False).stdout

    def restart(self, tag, members):
        self.stop()
        self.start(tag, members)
        eventually(lambda: self.ask("get", "a"), 60)

    def voters(self):
        """As its raft has them, which is not what `member list` shows."""
        lines = (line for line in self.log.read_text().splitlines() if "switched to configuration voters=(" in line)
        return len([*lines][-1].partition("voters=(")[2].partition(")")[0].split())


def grow(folder, stops):
    """As kubeadm does it: one member, which holds some data by the time that the others join."""
    members = []
    for name in "abc":
        member = Member(folder, name)
        if members:
            eventually(lambda member=member: members[0].ask("member", "add", member.name, f"--peer-urls={member.peer}"))
        members.append(member)
        member.start(OLD, members)
        stops.callback(member.stop)
        for key in range(4):
            eventually(lambda member=member, key=key: member.ask("put", str(key), stdin="x" * 500_000))
    return members


@pytest.mark.parametrize(
    ("with_entries", "keeps_voters"),
    [
        pytest.param(True, True, marks=pytest.mark.long),
        pytest.param(False, False, marks=pytest.mark.release),  # it runs none of our code, and shows etcd's fault
    ],
)
def test_a_young_cluster_keeps_its_voters_only_with_the_entries(tmp_path, with_entries, keeps_voters):
    with ExitStack() as stops:
        members = grow(tmp_path, stops)
        if with_entries:
            (tmp_path / "etcd.yaml").write_text(f"image: registry.k8s.io/etcd:{OLD}\n")
            data = {"MANIFEST": str(tmp_path / "etcd.yaml"), "NEW": NEW, "URL": members[0].client}
            assert step(tmp_path, ["etcd-log"], NODE + 'pass_old_etcd_log "$MANIFEST"', **data).status == 0
        for member in members:
            member.restart(NEW, members)
        last = members[-1]
        eventually(lambda: json.loads(last.ask("endpoint", "status"))[0]["Status"].get("storageVersion") == "3.6.0")
        last.restart(NEW, members)
        last.stop()
        last.start(NEW, members)
        eventually(lambda: "ready to serve client requests" in last.log.read_text() or last.process.poll(), 60)
        assert (last.voters() == 3) == keeps_voters
