"""Stands for the two clouds, whose own resources the recorded tests cover. Existing hosts and links are real."""

from functools import partial

from pulumi import CustomResource, Output, ResourceOptions

from components.engine.site import CloudSecret, Disks, Endpoint, Hardware, Hub, Machine, Site
from components.engine.step import IfDown
from components.history.record import disk_name, disks_go_with_machine, keeps_disks

MACHINE, DISK = "simulated:index:Machine", "simulated:index:Disk"


def _made(request, name, address, *, protect=False):
    rebuild = request.rebuild(name)
    options = ResourceOptions(
        parent=request.parent, depends_on=list(rebuild.after), replacement_trigger=rebuild.suffix, protect=protect
    )
    login = request.keys.login(name, address)
    return CustomResource(MACHINE, name, {}, options), login


def _hardware(world, name):
    start = partial(world.start, name)
    return Hardware("", lambda: world.is_off(name), start, start)


def machines(world, request):
    config = request.config
    world.held = request.edit.to_unprotect
    for name in world.held:
        CustomResource(MACHINE, name, {}, ResourceOptions(parent=request.parent))
    for node in request.nodes:
        address = node.address or f"192.168.1.{100 + sum(node.name.encode()) % 100}"
        protect = keeps_disks(config, node) and node.name not in request.edit.given_up
        made, login = _made(request, node.name, address, protect=protect)
        disks = Disks({disk.id: f"/dev/{disk.id}" for disk in node.pool.data_disks})
        if disks_go_with_machine(config, node):
            disks = disks._replace(attach=partial(world.attach, node.name, disks.devices))
        else:
            for disk in node.pool.data_disks:
                inputs = {"isRetained": not disk.delete_with_node}
                CustomResource(DISK, disk_name(node.name, disk.id), inputs, request.opts)
        yield Machine(
            node,
            made.id,
            Output.from_input(address),
            login,
            made,
            made,
            hardware=_hardware(world, node.name),
            disks=disks,
        )


def cloud(world, request):
    settings = request.config.hetzner
    public = f"198.51.100.{settings.address_rotation + 1}"
    gateways = [_made(request, name, public) for name in settings.gateway_locations(request.config.name)]
    return Site(
        list(machines(world, request)),
        Endpoint("10.0.0.4", 6443, public),
        cloud_secret=CloudSecret("hcloud", {}),
        network=str(settings.network_cidr),
        others=[login for _, login in gateways],
        hardware_of_others={login.alias: _hardware(world, login.alias) for _, login in gateways},
        hubs=[Hub(login, made.id, [made], IfDown.FAIL) for made, login in gateways],
    )
