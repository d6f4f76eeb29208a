"""What the preview says of a cluster with several sites."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..config import Node, StackConfig


def losses(config: StackConfig, nodes: Sequence[Node]) -> Iterator[str]:
    counts, founding = Counter(node.site for node in nodes), config.founding_site
    if config.remote_sites:
        yield f"Sites: without {founding}, the API, ingress and every link stop. Pods elsewhere keep running."
    for site in config.remote_sites:
        lost = f"{counts[site]} of {sum(not node.is_control_plane for node in nodes)} workers"
        yield f"Sites: without {site} or its link, the cluster loses {lost}. Their pods move, but no local volume does."
