"""The two load balancers. Pulumi owns both, and nothing in the cluster may."""

import pulumi_hcloud as hcloud
from pulumi import ComponentResource, Input, Resource, ResourceOptions

from ..machine import HALF_MADE
from .common import Placement, deletes_first, number
from .network import PrivateNetwork


def _health_check(port: int, path: str = "", *, tls: bool = False) -> hcloud.LoadBalancerServiceHealthCheckArgs:
    """As quick as Hetzner allows. Both targets fail their path some seconds before they stop serving."""
    http = hcloud.LoadBalancerServiceHealthCheckHttpArgs(path=path, status_codes=["200"], tls=tls) if path else None
    return hcloud.LoadBalancerServiceHealthCheckArgs(
        protocol="http" if path else "tcp", port=port, interval=3, timeout=2, retries=1, http=http
    )


class _Balancer(ComponentResource):
    def _attach(
        self,
        name: str,
        placement: Placement,
        network: PrivateNetwork,
        kind: str,
        address: str,
        selector: str,
        *,
        public: bool,
    ) -> None:
        self._imports = placement.imports
        self.balancer = hcloud.LoadBalancer(
            name,
            name=f"{placement.cluster}-{'ingress' if public else 'api'}",
            load_balancer_type=kind,
            location=placement.settings.location,
            labels=placement.labels(),
            delete_protection=placement.protect,
            # So that it is deleted before the subnet and the certificate, even if the state has lost its parts.
            opts=ResourceOptions(parent=self, depends_on=[network.edge]),
        )
        self._attachment = hcloud.LoadBalancerNetwork(
            name,
            load_balancer_id=number(self.balancer),
            subnet_id=network.edge.id,
            ip=address,
            enable_public_interface=public,
            opts=deletes_first(self),
        )
        # No input links a private target to the attachment that it needs.
        self._target = hcloud.LoadBalancerTarget(
            name,
            load_balancer_id=number(self.balancer),
            type="label_selector",
            label_selector=selector,
            use_private_ip=True,
            opts=deletes_first(self, self._attachment),
        )


class ApiBalancer(_Balancer):
    """Leads to the control planes. Firewalls don't cover balancers, so it has no public interface.

    :param network: It takes a fixed address there, which is kubeadm's endpoint.
    """

    def __init__(
        self, name: str, placement: Placement, network: PrivateNetwork, opts: ResourceOptions | None = None
    ) -> None:
        super().__init__("keelyard:hetzner:ApiBalancer", name, None, opts)
        selector = placement.selector(role="control-plane")
        self._attach(name, placement, network, "lb11", network.api_address, selector, public=False)
        # After the attachment, which is what closes the public interface.
        self.ready: Resource = hcloud.LoadBalancerService(
            name,
            load_balancer_id=self.balancer.id,
            protocol="tcp",
            listen_port=6443,
            destination_port=6443,
            health_check=_health_check(6443, "/readyz", tls=True),
            opts=deletes_first(self, self._target, import_=self._imports.get("service 6443")),
        )
        self.register_outputs({"address": network.api_address})


class IngressBalancer(_Balancer):
    """Leads to the nodes that serve ingress. With a domain it ends TLS; without, it passes ports 80 and 443 through.

    :param network: It takes a fixed address there, the only one that the nodes' ingress ports accept.
    :param certificate_id: An existing certificate. By default one is issued for the domain and its wildcard.
    :param timeout: With a domain, for how many seconds a connection may be silent: 30 to 300.
    """

    def __init__(
        self,
        name: str,
        placement: Placement,
        network: PrivateNetwork,
        certificate_id: Input[int] | None = None,
        opts: ResourceOptions | None = None,
        *,
        timeout: int = 300,
    ) -> None:
        super().__init__("keelyard:hetzner:IngressBalancer", name, None, opts)
        settings, selector = placement.settings, placement.selector(ingress="true")
        self._attach(name, placement, network, settings.balancer_type, network.ingress_address, selector, public=True)
        self.address = self.balancer.ipv4
        if settings.domain:
            http = hcloud.LoadBalancerServiceHttpArgs(
                certificates=[certificate_id or self._issue(name, placement, settings.domain)],
                redirect_http=True,
                sticky_sessions=True,
                cookie_name="HCLBSTICKY",
                cookie_lifetime=3600,
                timeout_idle=timeout,
            )
            self._service(name, "https", 443, 80, http)
        else:
            # The HTTPS service holds port 80 too, and Pulumi deletes last. With an input from the service
            # that it replaces, the one on port 80 is deleted first when a domain is added.
            secure = self._service(name, "tcp", 443, 443, None)
            self._service(f"{name}-80", secure.protocol, 80, 80, None)
        self.register_outputs({"address": self.address})

    def _issue(self, name: str, placement: Placement, domain: str) -> Input[int]:
        """Its name is left to Pulumi, so that a new one is issued before the old one goes."""
        options = ResourceOptions(parent=self, replace_on_changes=[HALF_MADE])
        return number(
            hcloud.ManagedCertificate(
                name, domain_names=[domain, f"*.{domain}"], labels=placement.labels(), opts=options
            )
        )

    def _service(
        self, name: str, protocol: Input[str], port: int, to: int, http: hcloud.LoadBalancerServiceHttpArgs | None
    ) -> hcloud.LoadBalancerService:
        return hcloud.LoadBalancerService(
            name,
            load_balancer_id=self.balancer.id,
            protocol=protocol,
            listen_port=port,
            destination_port=to,
            proxyprotocol=http is None,
            http=http,
            # Hetzner doesn't say whether its checks carry the PROXY header, which the health port would refuse.
            health_check=_health_check(10254, "/healthz") if http else _health_check(to),
            # After the target: the balancer is locked meanwhile, and this call doesn't retry.
            opts=deletes_first(self, self._target, import_=self._imports.get(f"service {port}")),
        )
