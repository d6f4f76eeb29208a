"""What the preview says of a cluster with several sites."""

from collections.abc import Iterator, Sequence

from ..config import Node, StackConfig


def _loss(config: StackConfig, nodes: Sequence[Node], site: str, hub_site: str | None) -> Iterator[str]:
    # Without the hub, the founding site is on its own.
    lost = [n for n in nodes if n.site == site or (site == hub_site and n.site != config.founding_site)]
    members, ingress = [n for n in nodes if n.is_control_plane], [n for n in nodes if n.serves_ingress]
    voters, workers = sum(node.is_control_plane for node in lost), sum(not node.is_control_plane for node in lost)
    if site == hub_site:
        yield "every link is cut"
    if stops := site == config.founding_site or 2 * voters >= len(members):
        yield "the API stops"
    elif voters:
        yield f"etcd loses {voters} of {len(members)} members"
    if ingress and all(node.site == site for node in ingress):
        yield "ingress stops"
    if stops:
        yield "pods elsewhere keep running"
    elif workers:
        yield f"the pods of {workers} of {len(nodes) - len(members)} workers move, but no local volume does"


def reminders(config: StackConfig, news: Sequence[str]) -> Iterator[str]:
    """`news` is what the preview says of the edit."""
    causes = ("Add", "Delete", "Reset", "Rebuild", "Change")
    if config.allow_join and config.remote_sites and any(sentence.startswith(causes) for sentence in news):
        yield "Beware: joined stacks keep their own routes and keys. Run `pulumi up` in each of them after this run."


def losses(config: StackConfig, nodes: Sequence[Node]) -> Iterator[str]:
    hub_site = next((node.site for node in nodes if node.name == config.wireguard.hub), config.cloud_site)
    for site in dict.fromkeys([config.founding_site, hub_site, *config.remote_sites] * bool(config.remote_sites)):
        if site and (effects := [*_loss(config, nodes, site, hub_site)]):
            yield f"Sites: without {site}, {'; '.join(effects)}."
