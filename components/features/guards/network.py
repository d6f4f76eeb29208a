"""Guards the traffic that a new ingress controller would let in, or that NetworkPolicies would cut."""

from collections.abc import Iterator

from ...config import StackConfig
from ...live.health import ignored
from ...live.membership.actions import known
from ...live.membership.api import Api
from .guard import Guard

_MOST_NAMED = 10


def switch_to_traefik(config: StackConfig, before: str) -> Iterator[Guard]:
    """`before` is the controller that serves now."""

    async def refusals(api: Api) -> list[str]:
        return [
            f"Traefik would ignore {', '.join(names)}, which guards the Ingress {ingress}. Guard that app in "
            "another way and remove the annotation first, or set `controller: nginx`"
            for ingress, names in known(await ignored.annotations(api)).items()
        ]

    if before == "nginx" and config.ingress.controller == "traefik":
        question = "whether an Ingress has a guard that Traefik ignores"
        yield Guard("ingress.controller", question, refusals, "Keep `controller: nginx` until the API answers")


def first_enforcement(config: StackConfig, *, was_ignored_by_default: bool) -> Iterator[Guard]:
    """Policies that nothing has enforced yet may be wrong without anybody knowing."""
    choice = "Add `networkPolicy: true` under `keelyard:kubernetes:` to enforce policies, or `networkPolicy: false`"

    async def refusals(api: Api) -> list[str]:
        if names := known(await ignored.all_policies(api)):
            found = f"is now on by default, and Keelyard would begin to enforce {', '.join(names[:_MOST_NAMED])}"
            return [f"{found}. {choice}"]
        return []

    kubernetes = config.kubernetes
    if was_ignored_by_default and kubernetes.network_policy and "network_policy" not in kubernetes.model_fields_set:
        question = "whether the cluster has NetworkPolicies, which are now enforced by default"
        yield Guard("kubernetes.networkPolicy", question, refusals, choice)
