"""Builds each site's machines, and hands them to kubeadm as one site."""

from dataclasses import replace

from ...config import sites
from ...engine.machine import Site
from ...engine.site import CloudKind, Request
from ...lan.site import LanSite
from ..joining.parent import Parent
from .joined import JoinedLinks, refuse_unlinked
from .links import Links
from .public import find_public_hosts


def _at(request: Request, site: str | None) -> Request:
    return replace(request, nodes=[node for node in request.nodes if node.site == site])


def build_sites(request: Request, parent: Parent | None) -> Site:
    config, cloud = request.config, None
    if parent:
        refuse_unlinked(config, request.nodes, parent)
    for kind in sites.kinds():
        if isinstance(kind, CloudKind) and kind.is_used(config):
            cloud = kind.build(_at(request, kind.name))
    if cloud and config.founding_site == config.cloud_site:
        site = cloud
    else:
        site = LanSite(_at(request, config.founding_site), parent.endpoint if parent else None).site
    if parent and parent.links:
        site = JoinedLinks(request, site, parent.links).site
    elif request.edit.revision("links"):  # they stay once there has been a second site, to take its tunnels away
        site = Links(request, site, cloud).site
    return find_public_hosts(request, _with_cloud(site, cloud) if cloud else site, parent)


def _with_cloud(site: Site, cloud: Site) -> Site:
    """Adds what the cloud brings beside its machines, whichever site is the founding one."""
    return replace(
        site,
        front=cloud.front,
        reboot=cloud.reboot,
        cloud_secret=cloud.cloud_secret,
        others=cloud.others,
        outputs={**site.outputs, **cloud.outputs},
    )
