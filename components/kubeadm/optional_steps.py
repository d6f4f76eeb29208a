"""The steps that only some stack files have. One that must undo its work stays once it has run."""

import asyncio
import json
from collections.abc import Callable, Sequence

from pulumi import Output, Resource, Stash, log

from ..config.kube_proxy import KubeProxy
from ..failure import Failure
from ..health.access import Access
from ..membership import kube_proxy, rights
from ..membership.actions import Action
from ..membership.apply import Applier
from ..ssh import hooks
from ..ssh.client import Say, Unreachable
from ..state.private import value_of
from .api import Shell
from .cluster_steps import task
from .context import Context


def _has_run(context: Context, step: str) -> bool:
    return context.history.state.mark(f"{context.config.name}-{step}") is not None


def install_crds(context: Context, name: str, mark: str, read: Callable[[], Sequence[str]], after: Resource) -> Stash:
    """They are no resources of Pulumi's: deleting a CRD deletes all its objects, and some are a megabyte long."""

    async def work(cluster: Applier) -> None:
        cluster.say("applying the CRDs")
        documents = "\n---\n".join(["# YAML", *await asyncio.to_thread(read)])  # or kubectl would guess JSON
        await cluster.do(Action("apply", details=(documents,)))
        words = ("wait", "--for=condition=Established", "--timeout=60s", "-f", "-")
        if not (answer := await cluster.api.kubectl(*words, stdin=documents, seconds=90)).succeeded:
            raise Failure(f"The API does not serve a CRD: {answer.reason}\nSee kubectl describe crd for it.")

    return task(context, f"install-{name}-crds", work, [mark], [after])


def grant_users(context: Context, credentials: dict[str, Output[dict[str, str]]], after: Resource) -> list[Stash]:
    users = {name: Output.unsecret(credential["user"]) for name, credential in credentials.items()}
    people = context.config.users

    async def work(cluster: Applier) -> None:
        grants = [rights.Grant(n, await value_of(users[n]), one.role, one.namespaces) for n, one in people.items()]
        await rights.grant_people(cluster, grants)

    reasons = [users, [[person.role, json.dumps(person.namespaces)] for person in people.values()]]
    return [task(context, "grant-users", work, reasons, [after])] if people or _has_run(context, "grant-users") else []


def configure_kube_proxy(context: Context, after: Resource) -> list[Stash]:
    wanted, name = context.kubernetes.kube_proxy.given(), "configure-kube-proxy"

    async def work(cluster: Applier) -> None:
        await kube_proxy.configure(cluster, KubeProxy().model_dump(by_alias=True), wanted)

    return [task(context, name, work, [json.dumps(wanted)], [after])] if wanted or _has_run(context, name) else []


def network_policy(context: Context, access: Output[str], after: Resource) -> list[Stash]:
    """kube-router leaves its rules behind, where they would go on blocking. So it must stop before they are removed."""
    is_on, name = context.kubernetes.network_policy, "network-policy"

    async def clear(logins: Access, node: str, say: Say) -> None:
        try:
            await Shell(name, say).on(logins.host(node), "clear-network-policy")
        except Unreachable:
            log.warn(f"{node} did not answer. If it runs, it enforces the old NetworkPolicies until it is rebooted.")

    async def work(say: Say) -> None:
        if is_on:
            return
        words = ("daemonset", "-n", "kube-system", "network-policy", "--ignore-not-found")
        await (await context.applier(name, say)).do(Action("delete", details=words))
        logins = Access.read(await value_of(access))
        await asyncio.gather(*(clear(logins, node, say) for node in logins.nodes if node in context.history.nodes))

    if not is_on and not _has_run(context, name):
        return []
    return [hooks.task(f"{context.config.name}-{name}", "on" if is_on else "off", work, context.parent, [after])]
