"""Guards what runs in a namespace that is about to get Pod Security, and refuses a level that could not hold."""

from collections.abc import Iterable, Iterator, Mapping

from ...addons import manifests
from ...addons.files import Manifest
from ...config import Problem, StackConfig
from ...live.membership.actions import Wait, known
from ...live.membership.api import Api
from ...live.membership.namespaces import CONFINING, ENFORCE, security_levels
from .guard import Guard

_PATH = "kubernetes.podSecurity"


def _line(namespace: str, level: str) -> str:
    return f"`podSecurity: {{{namespace}: {level}}}`"


def _choice(namespace: str) -> str:
    return (
        f"Add {_line(namespace, 'baseline')} under `keelyard:kubernetes:` to go on. With `privileged` in its place "
        "nothing is blocked, and whoever may run a pod there can take over the cluster"
    )


async def _blocked_pods(api: Api, namespace: str) -> list[str]:
    """Returns the API's own words on each. It gives them as warnings when the label is tried."""
    label = f"{ENFORCE}=baseline"
    answer = await api.kubectl("label", "namespace", "--overwrite", "--dry-run=server", namespace, label)
    if not answer.succeeded:
        raise Wait(f"The API did not try Pod Security on {namespace}: {answer.reason}")
    warnings = [line.removeprefix("Warning: ") for line in answer.stderr.splitlines() if line.startswith("Warning: ")]
    return [warning for warning in warnings if not warning.startswith("existing pods in namespace")]


def first_level(config: StackConfig, before: Mapping[str, str]) -> Iterator[Guard]:
    """Refuses a level that would block running pods. `before` has the levels that the last finished run set."""
    named = config.kubernetes.pod_security
    new = [name for name in config.pod_security if name not in named and before.get(name) not in CONFINING]

    async def refusals(api: Api) -> list[str]:
        levels = known(await security_levels(api))
        found = []
        for name in new:
            gets = f"the namespace {name} gets the level baseline, as a user's rights are limited to it"
            if levels.get(name) == "privileged":
                found.append(f"{gets}, but it is labelled privileged. {_choice(name)}")
            elif levels.get(name) == "" and (pods := await _blocked_pods(api, name)):
                found.append(f"{gets}. These pods could not start again: {'; '.join(pods)}. {_choice(name)}")
        return found

    if new:
        yield Guard(_PATH, f"whether Pod Security would block pods in {', '.join(new)}", refusals, _choice(new[0]))


def conflicts(config: StackConfig, apps: Iterable[Manifest]) -> Iterator[Problem]:
    """Refuses a level where the add-ons need the host, or where one of the apps' manifests would set another."""
    levels, named = config.pod_security, config.kubernetes.pod_security
    if not levels:
        return
    addons = (one for _, objects in manifests.for_stack(config, None) for one in objects)
    system = {"kube-system", *(one["metadata"]["name"] for one in addons if one["kind"] == "Namespace")}
    for name in sorted(system & levels.keys()):
        if levels[name] != "privileged":
            yield Problem(
                _PATH,
                f"{name} runs parts of the cluster, so it can't have the level {levels[name]}, and whoever may run a "
                f"pod there can take over the cluster. Use another namespace, or add {_line(name, 'privileged')}",
            )
    for metadata in (one["metadata"] for one in apps if one["kind"] == "Namespace"):
        name, labels = metadata["name"], metadata.get("labels")
        own = labels.get(ENFORCE) if isinstance(labels, dict) else None
        if name in levels and own not in (None, levels[name]) and (name in named or own not in CONFINING):
            found = f"{name} gets the level {levels[name]}, and apps.manifests labels it {own}"
            yield Problem(_PATH, f"{found}. Remove that label, or set {_line(name, str(own))}")
