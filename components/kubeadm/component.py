"""The component that holds the cluster's keys, and is the parent of its steps."""

from pulumi import ComponentResource, Resource

from ..engine.machine import Site
from ..engine.site import Request
from .identity import Identity, keep_identity, keep_user
from .run import Run, Shared


class Kubeadm(ComponentResource):
    """`run` is what the steps are given.

    :param joined: The cluster to join, if this stack has none of its own.
    :param adopted: The keys of the cluster that the machines are already.
    """

    def __init__(self, request: Request, site: Site, joined: Shared | None, adopted: Identity | None) -> None:
        super().__init__("keelyard:kubeadm:Kubeadm", request.name, None, request.opts)
        name, config = request.name, request.config
        lifetime: Resource | None = None
        if joined:
            shared, admin = joined, None
        else:
            identity, lifetime = keep_identity(name, self, adopted, protect=config.protect)
            logins = [machine.login for machine in site.machines if machine.node.is_control_plane]
            shared = Shared(config.name, identity, config.kubernetes, logins, config.maintenance.reboot_window)
            admin = keep_user(f"{name}-admin-{config.admin.rotation}", "admin", identity, self)
        people = {
            person: keep_user(f"{name}-user-{person}-{number}", person, shared.identity, self)
            for person, number in (request.edit.planned.users or {}).items()
        }
        self.run = Run(request, site, shared, self, lifetime, admin, people)
        self.register_outputs({"clusterId": self.run.cluster_id, "version": str(shared.kubernetes.version)})
