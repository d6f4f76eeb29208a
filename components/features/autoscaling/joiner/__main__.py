"""`check SETTINGS` tries the token, and `run SETTINGS` works until it is stopped."""

import json
import sys
import threading
import time
from pathlib import Path

from . import decisions, joining, lease, marks
from .authority import Authority
from .cloud import Cloud
from .decisions import Admitted
from .https import Api, Json, Problem

_PKI = Path("/etc/kubernetes/pki")
_PAUSE, _PAUSE_AFTER_FAILURE = 3, 60
_LONGEST_ERROR = 1500


class Joiner:
    def __init__(self, file: Path) -> None:
        self.settings: Json = json.loads(file.read_text())
        self.cloud = Cloud(self.settings["token"])
        self._since = int(file.stat().st_mtime)
        self._tries: dict[str, threading.Thread] = {}  # by server
        self._failures: dict[str, str] = {}
        self._report: Json = {}
        self._has_lease = False
        self._has_news = threading.Event()

    def _join(self, one: Admitted, cluster: Api, authority: Authority) -> None:
        name = one.server["name"]

        def is_due() -> bool:
            listed = cluster.call("GET", f"/api/v1/nodes?fieldSelector=metadata.name%3D{name}")["items"]
            return self._has_lease and not listed

        print(f"Joining {name} at {one.address}.")
        try:
            self.cloud.label(one.server, decisions.server_labels(one, authority.trusted))
            joining.join(one, self.settings["key"], self.settings["endpoint"], authority, is_due)
        except Problem as problem:
            print(f"{name} has not joined. {problem}")
            self._failures[name] = str(problem)[:_LONGEST_ERROR]
            time.sleep(_PAUSE_AFTER_FAILURE)
        else:
            print(f"Done with {name}.")
            self._failures.pop(name, None)
            self._has_news.set()

    def _tend(self, cluster: Api, node: Json, servers: dict[str, Admitted]) -> None:
        name, server = node["metadata"]["name"], decisions.server_of(node)
        if server and name not in servers and self.cloud.is_gone(server):
            print(f"Deleting the Node {name}, as its server is gone.")
            cluster.call("DELETE", f"/api/v1/nodes/{name}")
        elif labels := decisions.missing_labels(node, servers):
            cluster.call("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": labels}})

    def _work(self, cluster: Api, authority: Authority) -> Json:
        # Before the Nodes are listed, or a join that ends in between would be made again.
        self._tries = {name: thread for name, thread in self._tries.items() if thread.is_alive()}
        nodes = {node["metadata"]["name"]: node for node in cluster.call("GET", "/api/v1/nodes")["items"]}
        servers = decisions.admitted(self.cloud.servers(), self.settings)
        for name, one in servers.items():
            if name not in nodes and name not in self._tries:
                self._tries[name] = threading.Thread(target=self._join, args=(one, cluster, authority), daemon=True)
                self._tries[name].start()
        for node in nodes.values():
            self._tend(cluster, node, servers)
        groups = self.settings["groups"].values()
        stamps = {name: one.server["labels"].get(marks.SETTINGS) for name, one in servers.items()}
        return {
            "failures": {name: said for name, said in list(self._failures.items()) if name in servers},
            "outdated": [name for name, one in servers.items() if stamps[name] not in (None, one.group["settings"])],
            "soldOut": [one["order"] for one in groups if self.cloud.is_sold_out(*one["order"][1:])],
        }

    def take_a_turn(self) -> None:
        authority = Authority(_PKI)
        cluster = Api(self.settings["endpoint"], authority.context_of(marks.NAME))
        self._has_lease = lease.hold(cluster, self.settings["node"], self._since, self._report)
        if not self._has_lease:
            return
        try:
            self._report = self._work(cluster, authority)
        except Problem as problem:
            self._report = {**self._report, "error": str(problem)}
            raise

    def run(self) -> None:
        while True:
            self._has_news.clear()
            try:
                self.take_a_turn()
            except (Problem, OSError) as problem:  # a restore takes the CA's files away for a while
                print(problem)
            self._has_news.wait(_PAUSE)


def main(verb: str, file: str) -> None:
    joiner = Joiner(Path(file))
    if verb == "run":
        joiner.run()
    try:  # another project's token would find every server gone
        joiner.cloud.api.call("GET", f"/v1/networks/{joiner.settings['network']}")
    except Problem as problem:
        sys.exit(str(problem))


if __name__ == "__main__":
    main(*sys.argv[1:])
