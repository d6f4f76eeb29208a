"""NetworkPolicies that nothing enforces."""

import re
from collections.abc import Iterator, Sequence

from ..access import Access, Json
from ..membership.api import Api
from ..membership.observe import listed
from ..membership.picture import Unknown
from .finding import Finding

_ENFORCERS = re.compile("antrea|calico|cilium|kube-network-policies|kube-router")


def _name(item: Json) -> str:
    return "{namespace}/{name}".format(**item["metadata"])


def _enforces(daemon_set: Json) -> bool:
    return any(_ENFORCERS.search(one["image"]) for one in daemon_set["spec"]["template"]["spec"]["containers"])


async def names(api: Api) -> list[str] | Unknown:
    return await listed(api, _name, "networkpolicies", "--all-namespaces")


async def ignored(access: Access, api: Api) -> Sequence[str] | Unknown:
    """None is, if the user runs a known enforcer of their own."""
    policies = [] if access.enforces_policies else await names(api)
    if isinstance(policies, Unknown) or not policies:
        return policies
    enforcers = await listed(api, _enforces, "daemonsets", "--all-namespaces")
    return enforcers if isinstance(enforcers, Unknown) else [] if enforcers else policies


def findings(policies: Sequence[str] | Unknown) -> Iterator[Finding]:
    if not isinstance(policies, Unknown) and policies:
        which = ", ".join(policies[:3]) + (f" and {len(policies) - 3} more" if policies[3:] else "")
        remedy = "Set `kubernetes.networkPolicy: true`, and run `pulumi up`."
        yield Finding("NetworkPolicy", f"Nothing enforces {which}, so all traffic passes.", remedy)
