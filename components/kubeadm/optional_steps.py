"""The steps that only some stack files have. One that must undo its work stays once its setting has been used."""

import asyncio
import json
from collections.abc import Callable, Sequence
from typing import cast

from pulumi import UNKNOWN, Input, Output, Resource, Stash, log, runtime

from ..config.kube_proxy import KubeProxy
from ..digest import digest
from ..failure import Failure
from ..health.access import Access
from ..membership import kube_proxy, namespaces, rights, storage
from ..membership.actions import Action
from ..membership.api import Api
from ..membership.apply import Applier
from ..ssh import hooks
from ..ssh.client import Say, Unreachable
from ..state.private import value_of
from .api import Shell
from .cluster_steps import task
from .context import Context


def _once(context: Context, name: str, mark: object, work: hooks.Work, after: Resource) -> Stash:
    """Unlike a `task`, it runs again only for a new mark or a restore, and not whenever the nodes change."""
    reasons = digest([mark, context.history.restores])
    return hooks.task(f"{context.config.name}-{name}", reasons, work, context.parent, [after])


def install_crds(context: Context, name: str, mark: str, read: Callable[[], Sequence[str]], after: Resource) -> Stash:
    """They are no resources of Pulumi's: deleting a CRD deletes all its objects, and some are a megabyte long."""
    step = f"install-{name}-crds"

    async def work(say: Say) -> None:
        say("applying the CRDs")
        documents = "\n---\n".join(["# YAML", *await asyncio.to_thread(read)])  # or kubectl would guess JSON
        cluster = await context.applier(step, say)
        await cluster.do(Action("apply", details=(documents,)))
        words = ("wait", "--for=condition=Established", "--timeout=60s", "-f", "-")
        if not (answer := await cluster.api.kubectl(*words, stdin=documents, seconds=90)).succeeded:
            raise Failure(f"The API does not serve a CRD: {answer.reason}\nSee kubectl describe crd for it.")

    return _once(context, step, mark, work, after)


def make_namespaces(context: Context, names: Sequence[str], after: Resource) -> Stash:
    async def work(say: Say) -> None:
        await namespaces.make_missing(await context.applier("make-namespaces", say), names)

    return _once(context, "make-namespaces", names, work, after)


def retain_volumes(context: Context, classes: Sequence[str], after: Resource) -> Input[str]:
    """A cluster of an earlier release, or a snapshot of one, has classes and volumes that delete their data.

    Returns the classes' reclaim policy. It is unknown until the step has run, or a preview would try it on the old
    class, which the API refuses.
    """
    if not classes:
        return "Retain"

    async def work(say: Say) -> None:
        await storage.retain_volumes(await context.applier("retain-volumes", say), classes)

    step = _once(context, "retain-volumes", classes, work, after)
    last = context.history.state.mark(f"{context.config.name}-retain-volumes")
    return step.input.apply(lambda mark: cast("str", UNKNOWN) if runtime.is_dry_run() and mark != last else "Retain")


def announce_nodes(context: Context, after: Resource, *, drops_others: bool = False) -> list[Resource]:
    async def open_api(step: str, say: Say) -> Api:
        return (await context.applier(step, say)).api

    return [context.announce(open_api, after, drops_others)] if context.announce else []


def grant_users(context: Context, credentials: dict[str, Output[dict[str, str]]], after: Resource) -> list[Stash]:
    users = {name: Output.unsecret(credential["user"]) for name, credential in credentials.items()}
    config, revisions = context.config, context.history.revisions

    async def work(cluster: Applier) -> None:
        grants = [rights.Grant(n, await value_of(users[n]), p.role, p.namespaces) for n, p in config.users.items()]
        await rights.revoke_others(cluster, grants)
        await namespaces.secure(cluster, config.pod_security, config.kubernetes.pod_security)
        await rights.grant_people(cluster, grants)

    reasons = [revisions[setting] for setting in ("users", "podSecurity") if setting in revisions]
    return [task(context, "grant-users", work, [users, *reasons], [after])] if reasons else []


def configure_kube_proxy(context: Context, after: Resource) -> list[Stash]:
    wanted, revision = context.kubernetes.kube_proxy.given(), context.history.revisions.get("kubeProxy")

    async def work(cluster: Applier) -> None:
        await kube_proxy.configure(cluster, KubeProxy().model_dump(by_alias=True), wanted)

    return [task(context, "configure-kube-proxy", work, [revision], [after])] if revision else []


async def _park_kube_router(cluster: Applier, *, parked: bool) -> None:
    """By a selector that no node has. Pulumi deletes the DaemonSet later, or keeps it if the edit is undone."""
    patch = {"spec": {"template": {"spec": {"nodeSelector": {"keelyard/parked": "true" if parked else None}}}}}
    words = ("patch", "daemonset", "-n", "kube-system", "network-policy", "-p", json.dumps(patch))
    if not (answer := await cluster.api.kubectl(*words)).succeeded and "(NotFound)" not in answer.reason:
        raise Failure(f"The API did not take a change of kube-router: {answer.reason}\nRun pulumi up again.")


def network_policy(context: Context, access: Output[str], after: Resource) -> list[Stash]:
    """kube-router leaves its rules behind, where they would go on blocking. So it must stop before they are removed."""
    is_on, name = context.kubernetes.network_policy, "network-policy"
    revision = context.history.revisions.get("networkPolicy", 0)

    async def clear(logins: Access, node: str, say: Say) -> None:
        try:
            await Shell(name, say).on(logins.host(node), "clear-network-policy")
        except Unreachable:
            log.warn(f"{node} did not answer. If it runs, it enforces the old NetworkPolicies until it is rebooted.")

    async def work(say: Say) -> None:
        await _park_kube_router(await context.applier(name, say), parked=not is_on)
        if not is_on:
            logins = Access.read(await value_of(access))
            await asyncio.gather(*(clear(logins, node, say) for node in logins.nodes if node in context.history.nodes))

    return [_once(context, name, revision, work, after)] if revision > 1 else []
