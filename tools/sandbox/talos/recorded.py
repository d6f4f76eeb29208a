"""Stands in for `talosctl` in a sandbox without nodes, where it must dial nothing: `HOME WORD...`.

What needs no machine goes to the real one.
"""

import json
import os
import secrets
import sys
from pathlib import Path

from ..home import Home, Record
from ..plugins import journal
from ..recorder.machines import cluster_of
from .machine import talosctl


def _start_kubelet(world: Record, machine: Record) -> None:
    config = machine["config"]
    name, kubelet = config["machine"]["network"]["hostname"], config["machine"]["kubelet"]
    cluster = cluster_of(world, {"certificate-authority-data": config["cluster"]["ca"]["crt"]})
    version = kubelet["image"].rpartition(":v")[2]
    if name not in cluster.nodes:
        labels = dict(label.split("=") for label in kubelet["extraArgs"]["node-labels"].split(","))
        cluster.join(name, machine["address"], labels, version, is_control_plane=False)
        cluster.nodes[name]["spec"]["taints"] = kubelet["extraConfig"]["registerWithTaints"]
    cluster.nodes[name]["status"]["nodeInfo"] = {"kubeletVersion": f"v{version}", "bootID": machine["boot"]}
    cluster.record.setdefault("kubelets", {})[name] = kubelet["extraConfig"]


def _read(machine: Record, path: str) -> str:
    config = machine["config"]["machine"]
    files = {"kernel.hostname": config["network"]["hostname"], "kernel.random.boot_id": machine["boot"]}
    return str((files | config["sysctls"])[path.removeprefix("/proc/sys/").replace("/", ".")])


def _answer(world: Record, words: list[str], flags: dict[str, str], stdin: str) -> str:
    machines = world.setdefault("talos", {})
    machine = machines.get(flags["nodes"])
    name = machine and machine["config"]["machine"]["network"]["hostname"]
    if world.get("machines", {}).get(name, {}).get("is_off") or ("insecure" not in flags and not machine):
        sys.exit(f"rpc error: code = Unavailable desc = dial tcp {flags['nodes']}:50000: no route to host")
    if "insecure" in flags and machine:
        sys.exit("rpc error: code = Unavailable desc = remote error: tls: certificate required")
    match words[0]:
        case "version" if not machine:
            sys.exit("rpc error: code = Unimplemented desc = API is not implemented in maintenance mode")
        case "version":
            return json.dumps({"version": {"tag": machine["image"].rpartition(":")[2]}})
        case "read":
            return _read(machine, words[1])
        case "apply-config" if not machine:
            config = json.loads(stdin)
            address = config["machine"]["kubelet"]["nodeIP"]["validSubnets"][0].removesuffix("/32")
            image = config["machine"]["install"]["image"]
            machine = machines[address] = {"config": config, "address": address, "image": image, "boot": "first"}
        case "apply-config":
            machine["config"] = json.loads(stdin)
        case "upgrade" | "reboot":
            machine |= {"image": flags.get("image", machine["image"]), "boot": secrets.token_hex(4)}
    _start_kubelet(world, machine)
    return ""


def main(home: Home, words: list[str]) -> None:
    if words[0] == "validate" or "--client" in words:
        os.execv(talosctl(), ["talosctl", *words])
    flags = dict(word[2:].partition("=")[::2] for word in words if word.startswith("--"))
    stdin = sys.stdin.read() if "file" in flags else ""
    with home.edit("recorded") as world:
        print(_answer(world, words, flags, stdin))
    if words[0] not in ("version", "read"):
        inputs = {"words": words, "stdin": stdin}
        journal.note(
            home, {"operation": "run", "type": "talosctl", "name": words[0], "event": "sent", "inputs": inputs}
        )


if __name__ == "__main__":
    main(Home(Path(sys.argv[1])), sys.argv[2:])
