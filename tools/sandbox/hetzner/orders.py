"""Servers that are made, labelled and deleted over the API. The plugin does the work, so both refuse the same."""

from ipaddress import IPv4Network

from filelock import FileLock

from ..home import Home, Record
from ..plugins import journal
from ..plugins.plugin import Refused, Resource
from ..recorder import machines as recorded
from . import catalogue
from .plugin import HetznerPlugin
from .project import Project, network_id


def _one_at_a_time(home: Home) -> FileLock:
    """No address is given out twice, or while its last machine still runs, and no machine is deleted half made."""
    return FileLock(home.path / "orders.lock")


def _note(home: Home, operation: str, name: str) -> None:
    journal.note(home, {"operation": operation, "type": "api", "name": name, "event": "done"})


def _attachment(project: Project, network: object) -> Record:
    """The lowest free address of the last subnet."""
    identifier = project.get("Network", network)["id"]
    subnets = project.all("NetworkSubnet", networkId=identifier)
    if not subnets:
        raise Refused("the network has no subnet (no_subnet_available)")
    subnet = max(subnets, key=lambda one: IPv4Network(one["ipRange"]))
    taken = {card["ip"] for _, card in project.attachments() if network_id(card) == identifier}
    taken.add(str(IPv4Network(project.items[identifier]["ipRange"])[1]))
    for address in map(str, IPv4Network(subnet["ipRange"]).hosts()):
        if address not in taken:
            return {"subnetId": subnet["id"], "ip": address}
    raise Refused("the subnet has no free address (no_subnet_available)")


def _ssh_key(project: Project, key: object) -> str:
    for found in project.all("SshKey", id=key) or project.all("SshKey", name=key):
        return str(found["id"])
    raise Refused(f"SSH key {key} not found (not_found)")


def _inputs(project: Project, body: Record) -> Record:
    """The request, in the plugin's words."""
    if missing := [field for field in ("name", "server_type", "image") if not body.get(field)]:
        raise Refused(f"invalid input in field {', '.join(missing)} (invalid_input)")
    types = {str(catalogue.type_id(name)): name for name in catalogue.SERVER_TYPES}
    server_type = types.get(str(body["server_type"]), str(body["server_type"]))
    images = {str(catalogue.image_id(name, catalogue.architecture(server_type))): name for name in catalogue.IMAGES}
    public = body.get("public_net") or {}
    card = {"ipv4Enabled": public.get("enable_ipv4", True), "ipv6Enabled": public.get("enable_ipv6", True)}
    starts = body.get("start_after_create") is not False
    if starts and not any(card.values()) and not body.get("networks"):
        raise Refused("a server can't start without a public or a private network (invalid_input)")
    return {
        "name": body["name"],
        "serverType": server_type,
        "image": images.get(str(body["image"]), str(body["image"])),
        "location": body.get("location") or next(iter(catalogue.ZONES)),
        "userData": body.get("user_data") or "",
        "labels": body.get("labels") or {},
        "sshKeys": [_ssh_key(project, key) for key in body.get("ssh_keys") or ()],
        "networks": [_attachment(project, network) for network in body.get("networks") or ()],
        "publicNets": [card | ({"ipv4": public["ipv4"]} if public.get("ipv4") else {})],
        "firewallIds": [firewall["firewall"] for firewall in body.get("firewalls") or ()],
        "startAfterCreate": starts,
        **({"placementGroupId": body["placement_group"]} if body.get("placement_group") else {}),
    }


def create(home: Home, body: Record) -> Record:
    """Returns the server's record once its machine has power, which is long before it has booted."""
    with _one_at_a_time(home):
        inputs = _inputs(Project(home.read("hetzner")), body)
        _, server = HetznerPlugin(home).create(Resource("Server", inputs["name"]), inputs)
        if not home.has_nodes and not inputs["startAfterCreate"]:
            recorded.switch(home, server["name"], off=True)
    _note(home, "create_server", server["name"])
    return server


def update(home: Home, identifier: str, body: Record) -> None:
    """The labels that are sent replace all the old ones."""
    with _one_at_a_time(home):
        server = Project(home.read("hetzner")).get("Server", identifier)
        if (body.get("name") or server["name"]) != server["name"]:
            raise Refused("the sandbox can't rename a server (invalid_input)")
        if body.get("labels") is not None:
            resource = Resource("Server", server["name"], identifier)
            HetznerPlugin(home).update(resource, server, {**server, "labels": body["labels"]})
    _note(home, "update_server", server["name"])


def delete(home: Home, identifier: str) -> None:
    with _one_at_a_time(home):
        server = Project(home.read("hetzner")).get("Server", identifier)
        HetznerPlugin(home).delete(Resource("Server", server["name"], identifier), server)
        if not home.has_nodes:
            recorded.delete(home, server["name"])
    _note(home, "delete_server", server["name"])
