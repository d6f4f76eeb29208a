"""The read-only corner of Proxmox's API: nodes, VMs and their settings."""

import re
from urllib.parse import parse_qs, urlsplit

from ..home import Record
from ..internet.server import JsonHandler

TOKEN = "sandbox@pve!keelyard=00000000-0000-0000-0000-000000000000"


def _listed(vm_id: str, vm: Record) -> Record:
    shown = {key: vm["config"][key] for key in ("name", "template", "tags") if key in vm["config"]}
    return {"vmid": int(vm_id), "node": vm["node"], "type": "qemu", **shown}


class ProxmoxApi(JsonHandler):
    def answer(self) -> tuple[int, Record]:
        url, record = urlsplit(self.path), self.server.home.read("proxmox")
        path, vms = url.path.removeprefix("/api2/json/"), record.get("vms", {})
        if self.server.home.read("faults").get("apiDown"):
            return 595, {"data": None}
        if self.headers.get("Authorization") != f"PVEAPIToken={TOKEN}":
            return 401, {"data": None}
        if path == "nodes":
            return 200, {"data": [{"node": node, "status": "online"} for node in record.get("nodes", ())]}
        if path == "cluster/resources":
            return 200, {"data": [_listed(vm_id, vm) for vm_id, vm in vms.items() if not vm.get("hidden")]}
        if path == "cluster/nextid":
            vm_id = parse_qs(url.query)["vmid"][0]
            return (400, {"errors": {"vmid": f"VM {vm_id} already exists"}}) if vm_id in vms else (200, {"data": vm_id})
        if (found := re.fullmatch(r"nodes/([^/]+)/qemu/(\d+)/config", path)) and vms.get(found[2], {}).get(
            "node"
        ) == found[1]:
            return 200, {"data": vms[found[2]]["config"]}
        return 500, {"data": None}
