"""Sets up, and looks at, the Proxmox stand-in's records."""

from tools.sandbox.proxmox import datacenter


def vms(stack):
    return {
        vm["config"]["name"]: vm
        for vm in stack.home.read("proxmox")["vms"].values()
        if not vm["config"].get("template")
    }


def put(stack, vm_id, vm):
    datacenter.provide(stack.home, [])
    with stack.home.edit("proxmox") as record:
        record["vms"][str(vm_id)] = vm


def put_template(stack, vm_id, on="tank", guest=None, **changes):
    """The usual template, on pve1, with its disks on the datastore `on`. A change to None removes a setting."""
    vm = datacenter.template(vm_id, "pve1")
    config = {key: value for key, value in (vm["config"] | changes).items() if value is not None}
    vm["config"] = {key: v.replace("tank:", f"{on}:") if isinstance(v, str) else v for key, v in config.items()}
    vm["guest"] |= guest or {}
    put(stack, vm_id, vm)


def equip(stack, **kinds):
    """Each argument is `datastores` or `bridges`, by name."""
    datacenter.provide(stack.home, [])
    with stack.home.edit("proxmox") as record:
        for kind, items in kinds.items():
            record[kind] |= items
