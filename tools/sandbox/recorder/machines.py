"""What a step's script would do to its machine and to the cluster, told from the data at its top."""

import hashlib
import json
import re
import shlex
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..home import Home, Record
from .model import Model

_WORD = r"""(?:'[^']*'|"'"|[^\s'"()])*"""
_ASSIGNMENT = re.compile(rf"([A-Z_\d]+)=(?:\(((?:{_WORD} ?)*+)\)|({_WORD}))\n")


def _assignments(script: str) -> Iterator[re.Match[str]]:
    position = script.find("{\n") + 2
    while found := _ASSIGNMENT.match(script, position):
        yield found
        position = found.end()


def data_of(script: str) -> Record:
    groups = (found.groups() for found in _assignments(script))
    return {name: shlex.split(words) if word is None else _unquoted(word) for name, words, word in groups}


def end_of_data(script: str) -> int:
    return max((found.end() for found in _assignments(script)), default=0)


def _unquoted(word: str) -> str:
    return word[1:-1].replace("'\"'\"'", "'") if word.startswith("'") else word


def file_on(home: Home, route: Sequence[str], path: str) -> Path:
    """`route` is the jump host's address, if there is one, and the machine's."""
    (home.path / "sent").mkdir(exist_ok=True)
    return home.path / "sent" / "-".join([*route, Path(path).name])


def _authorities(pem: str) -> list[str]:
    """Returns a short name for each certificate."""
    certificates = re.findall(r"-----BEGIN .*?END CERTIFICATE-----\n?", pem, re.DOTALL)
    return [b64encode(one.encode()).decode()[-90:] for one in certificates]


def cluster_of(world: Record, entry: Record) -> Model:
    """The CAs in a kubeconfig's entry tell which cluster it talks to. A cluster is named for its first.

    After a rotation, `servedWith` has the CAs by which a client can verify it. With any other, nothing answers.
    """
    trusted, served = _authorities(b64decode(entry["certificate-authority-data"]).decode()), world.get("servedWith", {})
    for first, authorities in served.items():
        if {*trusted} & {*authorities}:
            return Model(world["clusters"][first])
    if any(one in world.get("rotatedAuthorities", ()) for one in trusted):
        return Model({})
    clusters = world.setdefault("clusters", {})
    return Model(clusters.setdefault(next((one for one in trusted if one in clusters), trusted[0]), {}))


def _compare_keys(machine: Record, data: Record) -> str:
    if not machine.get("is_member"):
        return "nothing"
    if data["AUTHORITIES"] and machine.get("authorities") != _authorities(data["AUTHORITIES"]):
        return "all"
    return "api" if data["ENCRYPTION"] and machine.get("encryption") != _digest(data["ENCRYPTION"]) else "nothing"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _replace_keys(world: Record, machine: Record, data: Record) -> None:
    machine["encryption"] = _digest(data["ENCRYPTION"])
    if data["RESTARTS"] == "api":
        return
    machine["authorities"] = trusted = _authorities(data["AUTHORITIES"])
    world["rotatedAuthorities"] = sorted({*world.get("rotatedAuthorities", ()), *trusted})
    for first, cluster in world["clusters"].items():
        if data["NODE"] in cluster.get("members", ()):
            world.setdefault("servedWith", {})[first] = trusted if data["CROSS_SIGNED"] else trusted[:1]


def _cluster(world: Record, data: Record) -> Model:
    return cluster_of(world, json.loads(data["OPERATOR"] or data["DISCOVERY"])["clusters"][0]["cluster"])


def _enter(cluster: Model, machine: Record, data: Record) -> None:
    labels = dict(re.findall(r"(keelyard/\w+)=([\w-]+)", data.get("JOIN_CONFIG") or data["INIT_CONFIG"]))
    cluster.join(
        data["NODE"], data["ADDRESS"], labels, data["VERSION"], is_control_plane=data["CONTROL_PLANE"] == "true"
    )
    files = dict(zip(data["SECRET_FILES"][::2], data["SECRET_FILES"][1::2], strict=True))
    told = json.loads(data["OPERATOR"] or data["DISCOVERY"])["clusters"][0]["cluster"]["certificate-authority-data"]
    machine["authorities"] = _authorities(b64decode(told).decode())
    machine["encryption"] = _digest(files.get("/etc/kubernetes/keelyard/api/encryption.json", ""))
    machine.update(
        is_member=True, has_tried=True, **{name: data[name] for name in ("VERSION", "ETCD_DIGEST", "REBOOT")}
    )


def _upgrade(world: Record, machine: Record, data: Record) -> None:
    machine.update(VERSION=data["VERSION"], ETCD_DIGEST=data["ETCD_DIGEST"])
    for cluster in map(Model, world["clusters"].values()):
        if node := cluster.nodes.get(data["NODE"]):
            node["status"]["nodeInfo"]["kubeletVersion"] = f"v{data['VERSION']}"
        cluster.let_pods_back(data["NODE"])


def _volumes(world: Record, data: Record) -> Record:
    """Answers for the program `volumes`. A move leaves the node without those claims' volumes."""
    request = json.loads(data["REQUEST"])
    world.setdefault("volumeCalls", []).append([data["VERB"], request])
    for cluster in world["clusters"].values() if data["VERB"] == "move" else ():
        volumes = cluster["persistentvolumes"]
        volumes[:] = [
            one for one in volumes if "{namespace}/{name}".format(**one["spec"]["claimRef"]) not in request["claims"]
        ]
    return {"restored": {}, "left": [], "withoutData": [], "refusal": "", **world.get("volumeReport", {})}


def run(home: Home, script: str) -> str:
    """Returns the step's result."""
    data = data_of(script)
    with home.edit("recorded") as world:
        machine = world.setdefault("machines", {}).setdefault(data.get("NODE", ""), {})
        is_member = machine.get("is_member", False)
        match data.get("STEP"):
            case _ if "WORDS" in data:
                status, stdout, stderr = _cluster(world, data).kubectl(data["WORDS"], data["INPUT"])
                return f"{stdout}\n{status} {int(time.time())} " + stderr.replace("\n", "\t")
            case _ if data.get("INGRESS_ADDRESS") and home.read("faults").get("ingressDown"):
                return "ingress\tcurl: (7) Failed to connect\n"
            case "volumes":
                return json.dumps(_volumes(world, data))
            case "resolvers":
                return str(machine.get("resolvers", ""))
            case "look" if is_member:
                return "has\tmember\n"
            case "verify" if "POD" in data:
                return str(machine.get("fails_probe", ""))
            case "inspect":
                compared = {"has_version": "VERSION", "has_etcd_settings": "ETCD_DIGEST"}
                compared |= dict.fromkeys(("has_rebooted", "has_begun_reboot"), "REBOOT")
                facts = {fact: machine.get(name) == data[name] for fact, name in compared.items()}
                return json.dumps({"is_member": is_member, "has_tried": machine.get("has_tried", False), **facts})
            case "init" if data.get("INITIALIZED") != "true" and not is_member:
                if (cluster := _cluster(world, data)).members:
                    cluster.harm.append(f"{data['NODE']} began a second cluster")
                _enter(cluster, machine, data)
            case "join" if data.get("MUST_JOIN", str(not is_member).lower()) == "true":
                _enter(_cluster(world, data), machine, data)
            case "before-upgrade" if is_member:
                return f"{data['NODE']}-20270101-000000"
            case "compare-keys":
                return _compare_keys(machine, data)
            case "keys-trust" | "keys-switch" | "keys-drop" if "RESTARTS" in data:
                _replace_keys(world, machine, data)
            case "halt":
                machine["is_member"] = False
            case "restore":
                (cluster := _cluster(world, data)).members.clear()
                _enter(cluster, machine, data)
            case "upgrade-node" if is_member:
                _upgrade(world, machine, data)
            case "upgrade-core-addons":
                _cluster(world, data).record["proxy"] = re.findall(r'"kubernetesVersion": "v(.*?)"', script)[0]
            case "resume" if "NODE" in data:
                machine["REBOOT"] = data["REBOOT"] or machine.get("REBOOT")
                for cluster in map(Model, world["clusters"].values()):
                    cluster.let_pods_back(data["NODE"])
    return ""


def run_program(home: Home, name: str, command: str) -> str | None:
    """Answers for a program that a step has installed. Returns None for any other command."""
    if not any(program in command for program in ("/bin/backup", "/bin/holder")):
        return None
    machine = home.read("recorded")["machines"].get(name, {})
    if "/backup list details" in command:
        own = json.dumps([{"id": name, "tags": [name]} for name in machine.get("snapshots", ())])
        return "\n".join([f"own snapshots {own}", "", "keelyard:answer", *machine.get("copies", ())])
    if "/backup list" in command:
        return "\n".join(machine.get("snapshots", ()))
    if "/bin/holder" in command:
        return "\n".join(["", "keelyard:answer", *machine.get("copies", ())])
    return f"{name}-20270101-000000" if machine.get("is_member") else ""


def is_off(home: Home, name: str) -> bool:
    return bool(home.read("recorded").get("machines", {}).get(name, {}).get("is_off"))


def switch(home: Home, name: str, *, off: bool) -> None:
    with home.edit("recorded") as world:
        world.setdefault("machines", {}).setdefault(name, {})["is_off"] = off
        for cluster in map(Model, world.get("clusters", {}).values()):
            cluster.down[:] = [other for other in cluster.down if other != name] + [name] * off


def delete(home: Home, name: str) -> None:
    with home.edit("recorded") as world:
        world.get("machines", {}).pop(name, None)
        for cluster in map(Model, world.get("clusters", {}).values()):
            cluster.delete_machine(name)
