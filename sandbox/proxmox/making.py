"""What creating a VM does to its record, with the provider's defaults and refusals."""

import copy
import re

from ..home import Record
from ..plugins.plugin import Refused


def _gibibytes(drive: str) -> float:
    amount, unit = re.findall(r"size=([\d.]+)([MG])", drive)[0]
    return float(amount) / (1024 if unit == "M" else 1)


def _origin(record: Record, inputs: Record) -> Record:
    if "clone" not in inputs:
        if inputs["disks"][0].get("importFrom") not in record["files"].get(inputs["nodeName"], ()):
            raise Refused("the volume to import from does not exist on this node")
        return {"config": {}, "guest": {"agent": False, "cloudInit": True, "prepared": ""}}
    clone = inputs["clone"]
    source = record["vms"].get(str(clone["vmId"]))
    if not source or source["node"] != clone.get("nodeName", inputs["nodeName"]):
        raise Refused(f"unable to find configuration file for VM {clone['vmId']} on this node")
    return {"config": {**source["config"], "template": 0}, "guest": copy.deepcopy(source["guest"])}


def make(record: Record, inputs: Record) -> Record:
    """Returns the VM's record, which is a stranger's if the provider adopts one."""
    vm_id = str(inputs["vmId"])
    if inputs["nodeName"] not in record["nodes"]:
        raise Refused(f"hostname lookup '{inputs['nodeName']}' failed")
    if vm_id in record["vms"]:
        if inputs.get("clone", {"retries": 3}).get("retries", 1) == 1:
            raise Refused(f"unable to create VM {vm_id}: config file already exists")
        return dict(record["vms"][vm_id])
    vm = {**_origin(record, inputs), "node": inputs["nodeName"]}
    config = vm["config"]
    for disk in inputs.get("disks", ()):
        before, size = config.get(disk["interface"]), disk.get("size", 8)
        if before and size < _gibibytes(before):
            raise Refused(f"disk resize failure: requested size ({size}G) is lower than current size")
        vm["panics"] = not inputs.get("serialDevices") and bool(before) and size > _gibibytes(before)
        discard = disk.get("discard", "ignore")
        config[disk["interface"]] = (
            f"{disk.get('datastoreId', 'local-lvm')}:vm-{vm_id}-disk-0,discard={discard},size={size}G"
        )
    if "cpu" in inputs:
        config["cpu"] = inputs["cpu"].get("type", "qemu64")
    if "agent" in inputs:
        config["agent"] = f"enabled={int(inputs['agent'].get('enabled', False))}"
    if "enabled=1" in config.get("agent", "") and not vm["guest"]["agent"]:
        vm["waitedForAgent"] = not inputs.get("agent", {}).get("waitForIp", {}).get("disabled")
    describe(vm, inputs)
    return vm


def describe(vm: Record, inputs: Record) -> None:
    vm["inputs"] = inputs
    vm["config"] |= {
        "name": inputs["name"],
        "description": inputs.get("description", ""),
        "tags": ";".join(inputs.get("tags", ())),
        "protection": int(inputs.get("protection", False)),
    }
