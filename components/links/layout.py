"""Builds each site's machines, and hands them to kubeadm as one site."""

from collections.abc import Callable
from dataclasses import replace

from pulumi import Resource

from .. import sites
from ..kubeadm.parent import Parent
from ..lan import LanSite
from ..machine import Site
from ..site_kind import CloudKind, Request
from .joined import JoinedLinks, refuse_unlinked
from .links import Links
from .public import protect_public_hosts

ShutOut = Callable[[Resource], list[Resource]]  # is given the step that removes nodes


def _at(request: Request, site: str | None) -> Request:
    return replace(request, nodes=[node for node in request.nodes if node.site == site])


def build_sites(request: Request, parent: Parent | None, link_edits: int) -> tuple[Site, ShutOut]:
    """Returns all sites as one, and the function that shuts out the nodes that have left."""
    site, unlink = _linked_sites(request, parent, link_edits)
    site, drop_peers = protect_public_hosts(request, site, parent)
    return site, lambda removed: [*unlink(removed), *drop_peers(removed)]


def _linked_sites(request: Request, parent: Parent | None, link_edits: int) -> tuple[Site, ShutOut]:
    """The links' steps stay once there has been a second site, as they must take its tunnels away."""
    config, cloud = request.config, None
    if parent:
        refuse_unlinked(config, request.nodes, parent)
    for kind in sites.kinds():
        if isinstance(kind, CloudKind) and kind.is_used(config):
            cloud = kind.build(replace(_at(request, kind.name), has_links=bool(link_edits)))
    if cloud and config.founding_site == config.cloud_site:
        founding = cloud
    else:
        founding = LanSite(_at(request, config.founding_site), parent.endpoint if parent else None).site
    links: Links | JoinedLinks
    if parent and parent.links:
        links = JoinedLinks(request, founding, parent.links)
    elif link_edits:
        links = Links(request, founding, cloud, link_edits)
    else:
        return _beside(founding, cloud), lambda removed: []
    return _beside(links.site, cloud), links.shut_out


def _beside(site: Site, cloud: Site | None) -> Site:
    """What the cloud brings beside its machines, whichever site is the founding one."""
    if not cloud:
        return site
    outputs = {**site.outputs, **cloud.outputs}
    return replace(
        site,
        front=cloud.front,
        reboot=cloud.reboot,
        cloud_secret=cloud.cloud_secret,
        others=cloud.others,
        outputs=outputs,
    )
