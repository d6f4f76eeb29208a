"""The one server with a public address."""

from collections.abc import Sequence

import pulumi_hcloud as hcloud
from pulumi import ComponentResource, Resource, ResourceOptions

from ..ssh import script
from ..ssh.keys import KeyRing
from ..ssh.login import Login
from ..ssh.step import Step, command_on
from . import first_boot
from .common import Placement, deletes_first, number
from .network import PrivateNetwork


class Gateway(ComponentResource):
    """NAT for the nodes, the jump host for SSH, and the way to the API. Only `adminCidrs` may reach it.

    :param network: It takes a fixed address there, and becomes the default route.
    :param keys: The stack's SSH key, and the source of its host keys.
    :param ssh_key: That key at Hetzner, without which a root password would be mailed.
    :param admin_keys: More public keys that may log in.
    :param security_updates: Whether it installs them daily.
    """

    def __init__(
        self,
        name: str,
        placement: Placement,
        network: PrivateNetwork,
        keys: KeyRing,
        ssh_key: hcloud.SshKey,
        *,
        admin_keys: Sequence[str] = (),
        security_updates: bool = True,
        opts: ResourceOptions | None = None,
    ) -> None:
        super().__init__("keelyard:hetzner:Gateway", name, None, opts)
        settings, host_name = placement.settings, f"{placement.cluster}-gateway"
        # An address of its own, so that replacing the server changes no kubeconfig. A rotation makes another
        # resource: the old one then goes last, and Hetzner can't hand the same address out again.
        public = hcloud.PrimaryIp(
            name + placement.address_suffix,
            name=placement.address_name,
            type="ipv4",
            location=settings.location,
            auto_delete=False,
            labels=placement.labels(),
            delete_protection=placement.protect,
            opts=deletes_first(self, import_=placement.imports.get("address")),
        )
        rules = [
            hcloud.FirewallRuleArgs(direction="in", protocol="tcp", port=port, source_ips=list(settings.admin_cidrs))
            for port in ("22", "6443")
        ]
        firewall = hcloud.Firewall(
            name, name=host_name, rules=rules, labels=placement.labels(), opts=ResourceOptions(parent=self)
        )
        server = hcloud.Server(
            host_name,
            name=host_name,
            server_type=settings.gateway_server_type,
            image=settings.image,
            location=settings.location,
            ssh_keys=[ssh_key.id],
            user_data=first_boot.user_data(keys, host_name),
            public_nets=[hcloud.ServerPublicNetArgs(ipv4_enabled=True, ipv4=number(public), ipv6_enabled=False)],
            networks=[hcloud.ServerNetworkArgs(subnet_id=network.edge.id, ip=network.gateway_address)],
            firewall_ids=[number(firewall)],
            labels=placement.labels(role="gateway"),
            delete_protection=placement.protect,
            rebuild_protection=placement.protect,
            opts=first_boot.kept_as_made(
                self, network.gateway_address, holds_data=False, rebuild=placement.rebuild(host_name)
            ),
        )
        remedy = "To renew it, name it in maintenance.rebuild."
        first_boot.report_differences(host_name, server, settings.gateway_server_type, settings.image, remedy)
        route = hcloud.NetworkRoute(
            name,
            network_id=number(network.network),
            destination="0.0.0.0/0",
            gateway=network.gateway_address,
            opts=deletes_first(self, network.edge, import_=placement.imports.get("route")),
        )

        self.address = public.ip_address
        self.login = Login(host_name, self.address, keys.private_key, keys.host_key(host_name).public)
        card = {"ADDRESS": network.gateway_address, "ROUTER": network.router, "NETWORK": str(settings.network_cidr)}
        data = {
            **card,
            "ADDRESS_PROGRAM": script.Program("hetzner/scripts/keep-address.sh", card),
            "API_ADDRESS": network.api_address,
            "ADMIN_KEYS": admin_keys,
            "SECURITY_UPDATES": security_updates,
        }
        # A new address restarts the server. This step then runs again, so that all else waits until it is back.
        step = Step("setup", first_boot.setup_scripts("gateway"), data, [self.address], seconds=900, secret=False)
        self.ready = first_boot.set_up(self.login, step, keys, server, placement.pinned, self, firewall, route)
        self.register_outputs({"address": self.address})

    def reboot(self, token: str, after: Sequence[Resource]) -> None:
        for name in ("reboot", "resume"):
            step = Step(
                name, ["ssh/scripts/reboot.sh", f"hetzner/scripts/{name}-gateway.sh"], {"REBOOT": token}, [token]
            )
            after = [command_on(self.login, step, parent=self, after=after)]
