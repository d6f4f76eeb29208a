"""The servers with a public address."""

from collections.abc import Sequence
from dataclasses import replace

import pulumi_hcloud as hcloud
from pulumi import ComponentResource, Output, Resource, ResourceOptions

from ..engine.login import Login
from ..engine.machine import LINK_PORT, Hub, Named
from ..engine.private import without_dependencies
from ..engine.script import Script
from ..engine.site import Request
from ..engine.step import IfDown, Step
from ..ssh import script
from . import failover, first_boot, gateway_steps
from .common import Placement, deletes_first, number
from .inventory import Inventory
from .network import PrivateNetwork


class Gateway(ComponentResource):
    """NAT for the nodes, the jump host for SSH, and the way to the API. Only `adminCidrs` may reach it.

    With `gateways: 2` it is two servers, and `address` and `login` lead to whichever of them serves.

    :param network: It takes a fixed address there, and becomes the default route.
    :param ssh_key: The stack's key at Hetzner, without which a root password would be mailed.
    :param is_needed: Whether the control planes are behind it. If not, a run goes on while it is down.
    """

    def __init__(
        self,
        request: Request,
        placement: Placement,
        network: PrivateNetwork,
        ssh_key: hcloud.SshKey,
        inventory: Inventory,
        opts: ResourceOptions,
        *,
        is_needed: bool,
    ) -> None:
        name, keys, config = f"{request.name}-gateway", request.keys, request.config
        super().__init__("keelyard:hetzner:Gateway", name, None, opts)
        settings, first = placement.settings, f"{placement.cluster}-gateway"
        self._name, self._placement, self._network, self._keys = name, placement, network, keys
        self._request = request
        rules = [
            hcloud.FirewallRuleArgs(direction="in", protocol="tcp", port=port, source_ips=list(settings.admin_cidrs))
            for port in ("22", "6443")
        ]
        if request.edit.revision("links"):  # open to all, as a home's address may change. It answers only known keys
            rules.append(
                hcloud.FirewallRuleArgs(direction="in", protocol="udp", port=str(LINK_PORT), source_ips=["0.0.0.0/0"])
            )
        firewall = hcloud.Firewall(
            name, name=first, rules=rules, labels=placement.labels(), opts=ResourceOptions(parent=self)
        )
        floating = failover.floating_address(name, placement, self) if settings.gateways == 2 else None
        # Both have the same, as the floating address leads to either.
        host_key = keys.host_key(first)
        care = {"ADMIN_KEYS": config.ssh.authorized_keys, "SECURITY_UPDATES": config.maintenance.security_updates}
        # A new address restarts a server, so one that doesn't answer then is not down.
        may_skip = (floating or not is_needed) and placement.addresses.keys() <= inventory.labelled("PrimaryIp").keys()
        if_down = IfDown.FAIL
        if may_skip:
            if_down = IfDown.SKIP_ONE_OF_TWO if is_needed else IfDown.SKIP
        self.logins: list[Login] = []  # of each server
        self.hubs: list[Hub] = []
        before: list[Resource] = []
        for index, host in enumerate(settings.gateway_locations(placement.cluster)):
            server, public = self._server(index, host, ssh_key, firewall, before * (host in inventory.servers))
            before = before or [self._route(server, inventory)]
            self.logins.append(login := Login(host, public.ip_address, keys.private_key, host_key.public))
            data = {**care, **self._card(index), **failover.data(placement, network, index, server, floating)}
            # A new address restarts the server. This step then runs again, so that all else waits until it is back.
            files = first_boot.setup_scripts("failover", "gateway")
            setup = Script("setup", files, data, [public.ip_address], seconds=900, secret=bool(floating))
            step = Step("setup", first_boot.set_up(login, setup, keys, server, placement.pinned, host_key), if_down)
            self.ready: Resource = request.steps.declare(
                step, self, Named(host, server.id), [server, firewall, *before]
            )
            private = network.gateway_addresses[index]
            if resize := gateway_steps.resize(request, login, private, placement.hardware.get(host), self):
                self.ready = request.steps.declare(resize, self, after=[self.ready])
            before = [self.ready]
            self.hubs.append(Hub(login, server.id, [self.ready], if_down))
        self.login = self.logins[0]
        if floating:
            # Not before a gateway holds it, or a run that fails would leave outputs and logins that lead nowhere.
            held = without_dependencies(Output.all(floating.ip_address, self.ready.urn)[0])
            self.login = replace(self.login, alias=f"{placement.cluster}-gateways", host=held)
        self.address = self.login.host
        self.register_outputs({"address": self.address})

    def _server(
        self, index: int, host: str, ssh_key: hcloud.SshKey, firewall: hcloud.Firewall, after: Sequence[Resource]
    ) -> tuple[hcloud.Server, hcloud.PrimaryIp]:
        placement, settings, private = self._placement, self._placement.settings, self._network.gateway_addresses[index]
        address, location = [*placement.addresses.items()][index]
        # An address of its own, so that replacing the server changes no kubeconfig. A rotation makes another
        # resource: the old one then goes last, and Hetzner can't hand the same address out again.
        public = hcloud.PrimaryIp(
            self._name + address.removeprefix(f"{placement.cluster}-gateway"),
            name=address,
            type="ipv4",
            location=location,
            auto_delete=False,
            labels=placement.labels(),
            delete_protection=placement.protect,
            opts=deletes_first(self, import_=placement.imports.get(f"address {address}")),
        )
        server = hcloud.Server(
            host,
            name=host,
            server_type=settings.gateway_server_type,
            image=settings.image,
            location=location,
            ssh_keys=[ssh_key.id],
            user_data=first_boot.user_data(self._keys, host),
            public_nets=[hcloud.ServerPublicNetArgs(ipv4_enabled=True, ipv4=number(public), ipv6_enabled=False)],
            networks=[hcloud.ServerNetworkArgs(subnet_id=self._network.edge.id, ip=private)],
            firewall_ids=[number(firewall)],
            labels=placement.labels(role="gateway", **{"failover": "true"} if settings.gateways == 2 else {}),
            delete_protection=placement.protect,
            rebuild_protection=placement.protect,
            opts=first_boot.kept_as_made(self, private, *after, holds_data=False, rebuild=self._request.rebuild(host)),
        )
        first_boot.report_image(host, server, settings.image, "To renew it, name it in maintenance.rebuild.")
        return server, public

    def _route(self, first: hcloud.Server, inventory: Inventory) -> Resource:
        """Two gateways move it themselves. When they become one it is made anew, once the second has lost its say."""
        is_pair, was_pair = self._placement.settings.gateways == 2, bool(inventory.labelled("FloatingIp"))
        options = deletes_first(
            self, self._network.edge, *[first] * was_pair, import_=self._placement.imports.get("route")
        )
        moving = ResourceOptions(
            ignore_changes=["gateway"] * is_pair, replacement_trigger="two" if is_pair else "one" if was_pair else None
        )
        return hcloud.NetworkRoute(
            self._name,
            network_id=number(self._network.network),
            destination="0.0.0.0/0",
            gateway=self._network.gateway_address,
            opts=options.merge(moving),
        )

    def _card(self, index: int) -> dict[str, script.Value]:
        network, cidr = self._network, str(self._placement.settings.network_cidr)
        card = {"ADDRESS": network.gateway_addresses[index], "ROUTER": network.router, "NETWORK": cidr}
        program, edge = (
            script.Program("hetzner/scripts/keep-address.sh", card),
            str(self._placement.settings.edge_subnet),
        )
        return {**card, "ADDRESS_PROGRAM": program, "API_ADDRESS": network.api_address, "EDGE": edge}

    def reboot(self, token: str, after: Sequence[Resource]) -> Resource:
        for login, private in zip(self.logins, self._network.gateway_addresses, strict=False):
            for step in gateway_steps.reboot(login, private, token):
                after = [self._request.steps.declare(step, self, after=after)]
        return after[0]
