"""Puts the parts together."""

from typing import Any

import pulumi_hcloud as hcloud
from pulumi import Alias, ComponentResource, Output, ResourceOptions

from ..digest import digest
from ..engine.machine import CloudSecret, Endpoint, IngressFront, Site
from ..engine.site import Request
from .account import Account
from .balancers import ApiBalancer, IngressBalancer
from .common import Placement, deletes_first
from .dns import DnsRecords, ForgottenRecords
from .front import fronts_api, fronts_ingress
from .gateway import Gateway
from .inventory import Inventory
from .network import PrivateNetwork
from .servers import Servers
from .survey import Survey
from .zone import still_there


class HetznerSite(ComponentResource):
    """A private network with its gateway, balancers and servers. `site` is what it hands to kubeadm."""

    def __init__(self, request: Request) -> None:
        super().__init__("keelyard:hetzner:Site", request.name, None, request.opts)
        name, config, nodes, keys = request.name, request.config, request.nodes, request.keys
        given = self.get_provider("hcloud:index:Provider")
        settings, account = config.hetzner, Account(given)
        assert settings
        inventory = Inventory(request.saved, name, config.name)
        survey = Survey(account, config, nodes, inventory, request.edit.rebuilds.machines)
        provider = given or hcloud.Provider(
            name, token=account.token_for_provider, endpoint=account.endpoint, opts=ResourceOptions(parent=self)
        )
        inside = ResourceOptions(parent=self, providers=[provider])
        if not settings.dns_records:
            for domain in inventory.recorded_domains():
                unretained = still_there(account, inventory.unretained_records(domain))
                ForgottenRecords(f"{name}-dns-{domain}", inventory.undo_steps(domain), unretained, inside)
        placement = Placement(
            config.name,
            settings,
            config.protect,
            survey.imports,
            inventory.pinned_ids(),
            survey.locations,
            survey.hardware,
        )
        has_ingress, has_api = fronts_ingress(config), fronts_api(config)
        ssh_key = hcloud.SshKey(
            name,
            name=config.name,
            public_key=keys.public_key,
            labels=placement.labels(),
            opts=ResourceOptions.merge(deletes_first(self), ResourceOptions(provider=provider)),
        )
        network = PrivateNetwork(f"{name}-network", placement, inside)
        gateway = Gateway(request, placement, network, ssh_key, inventory, inside, is_needed=has_api)
        api = [ApiBalancer(f"{name}-api", placement, network, inside).ready] if has_api else []
        known = request.edit.last.nodes.keys() - inventory.untouched_servers()
        servers = Servers(request, placement, network, gateway, ssh_key, known, inside, guard_ingress=has_ingress)
        outputs: dict[str, Any] = {"natAddress": gateway.logins[0].host, "networkId": network.network.id}
        own_addresses = [login.host for login in gateway.logins if settings.gateways == 2]
        if own_addresses:
            outputs["natAddresses"] = own_addresses
        front = None
        if has_ingress:
            ingress = IngressBalancer(
                f"{name}-ingress",
                placement,
                network,
                opts=inside,
                timeout=config.ingress.timeout,
                certificate_ids=survey.certificates,
                first_domain=inventory.first_certified_domain,
            )
            front = IngressFront(
                network.ingress_address,
                "http" if settings.domains else "proxy-protocol",
                ingress.address,
                [ingress],
                digest(
                    [
                        " ".join(settings.domains) or None,
                        " ".join(settings.certificates) or None,
                        settings.balancer_type,
                    ]
                ),
            )
            outputs["ingressAddress"] = ingress.address
            for domain, zone in survey.zones.items():
                aliases = [Alias(name=f"{name}-dns")] if domain == inventory.first_recorded_domain else []
                # A record that is taken over must not lead to the balancer before its certificate is there.
                options = ResourceOptions.merge(inside, ResourceOptions(aliases=aliases, depends_on=[ingress.ready]))
                DnsRecords(
                    f"{name}-dns-{domain}",
                    zone,
                    domain,
                    ingress.address,
                    options,
                    imports=survey.takeovers[domain].imports,
                    originals=survey.takeovers[domain].originals,
                    account=account,
                )

        endpoint = Endpoint(
            network.api_address, 6443, gateway.address, [*api, gateway.ready], other_hosts=own_addresses
        )
        self.site = Site(
            servers.machines,
            endpoint,
            front,
            gateway.reboot,
            CloudSecret("hcloud", {"token": Output.secret(account.token), "network": network.network.id}),
            outputs,
            network=str(settings.network_cidr),
            is_private=True,
            kubelet_flags={"cloud-provider": "external"} if config.addons.cloud_controller else {},
            others=gateway.logins,
            hubs=gateway.hubs,
        )
        self.register_outputs({**outputs, "apiEndpoint": endpoint.public_url})
