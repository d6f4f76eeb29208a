"""The steps of a rotation that work through the API, between those on the nodes.

A restore repeats them, as its snapshot may be from before the rotation.
"""

from collections.abc import Awaitable, Callable

from ...engine.private import value_of
from ...engine.step import Call, Step
from ...failure import Failure
from ...kubeadm.identity import Identity
from ...kubeadm.run import Run
from ...live.keys import Key, Phase, Progress
from ...live.membership.actions import Wait, known
from ...live.membership.apply import Applier
from ...live.membership.followers import followers_behind
from ...ssh.client import Say
from . import pods, published, secrets

_Work = Callable[[Run, Applier, Identity], Awaitable[None]]


def _step(run: Run, name: str, key: Key, phase: Phase, work: _Work) -> Step | None:
    """The work is given the identity of that phase. It is left out while the key is not past its first."""
    rotation = run.edit.rotations[key]
    if not rotation.generation:
        return None

    async def in_its_phase(say: Say) -> None:
        if wanted := rotation.wanted(phase):
            await work(run, await run.applier(name, say), (await value_of(run.identity)).at({key: wanted}))

    return Step(name, Call(in_its_phase, run.inputs_with_restores(rotation.mark(phase))))


async def _renew_pods_and_tokens(run: Run, cluster: Applier, identity: Identity) -> None:
    """Its mark in the cluster tells which of them are older than the switch, so it can be repeated at no cost."""
    progress, generation = identity.progress(Key.CA), identity.progress(Key.CA).in_use
    has_switched = progress > run.edit.rotations[Key.CA].reached and progress.phase is not Phase.TRUST
    if not (has_switched or (generation and run.edit.is_restoring)):
        return
    nodes = await cluster.ask(lambda picture: known(picture.nodes))
    switched = Progress.at(generation, Phase.SWITCH)
    behind = followers_behind(nodes.values(), run.config.name, Key.CA, switched)
    # A joined stack's API server goes on signing tokens with the old key until it has switched too.
    is_partial = run.edit.rotations[Key.CA].goal == switched and any(node.is_control_plane for node in behind)
    mark = f"keelyard-keys-{generation}" + ("-partly" if is_partial else "")
    granted = await pods.granted_namespaces(cluster.api)
    try:
        namespaces = {pod.namespace for pod in await pods.look(cluster.api, "", granted)}
        await published.wait_for_pods_copies(cluster, identity.pair("ca").certificate, namespaces)
        since = await published.moment_of(cluster, mark)
        await secrets.renew_tokens(cluster, mark, since)
        if run.edit.is_restoring:  # the snapshot's pods have only just started, and may have read its CA
            await pods.delete(
                cluster, [pod for pod in await pods.look(cluster.api, since, granted) if pod.is_old and pod.owner]
            )
        else:
            await pods.restart(cluster, since, granted)
    except Wait as wait:
        raise Failure(f"{wait}\nRun pulumi up again.") from wait


async def _publish(run: Run, cluster: Applier, identity: Identity) -> None:
    await published.tell_joining_nodes(cluster, identity.trusted("ca"))


async def _forget_old_authorities(run: Run, cluster: Applier, identity: Identity) -> None:
    """Only the last stack whose API servers drop them can do that, as the others would put them back."""
    if not (oldest := identity.progress(Key.CA).oldest):
        return
    nodes = await cluster.ask(lambda picture: known(picture.nodes))
    joined = (node for node in nodes.values() if node.is_control_plane and node.stack != run.shared.name)
    if not followers_behind(joined, run.config.name, Key.CA, Progress.at(oldest, Phase.DROP)):
        dropped = [identity.generation(Key.CA, number) for number in range(oldest)]
        await published.forget(
            cluster, [keys[name]["certificate"] for keys in dropped for name in ("ca", "front-proxy-ca")]
        )


def after_trust(run: Run) -> Step | None:
    return _step(run, "publish-cas", Key.CA, Phase.TRUST, _publish)


def after_switch(run: Run) -> Step | None:
    async def work(run: Run, cluster: Applier, identity: Identity) -> None:
        await _publish(run, cluster, identity)
        await _renew_pods_and_tokens(run, cluster, identity)

    return _step(run, "restart-pods", Key.CA, Phase.SWITCH, work)


def before_drop(run: Run) -> Step | None:
    return _step(run, "check-pods", Key.CA, Phase.DROP, _renew_pods_and_tokens)


def after_drop(run: Run) -> Step | None:
    async def work(run: Run, cluster: Applier, identity: Identity) -> None:
        await _publish(run, cluster, identity)
        await _forget_old_authorities(run, cluster, identity)

    return _step(run, "forget-cas", Key.CA, Phase.DROP, work)


def forget_in_joined_stack(run: Run) -> Step | None:
    if not run.config.join or not run.control_planes or not (progress := run.shared.progress.get(Key.CA)):
        return None

    async def work(say: Say) -> None:
        await _forget_old_authorities(run, await run.applier("forget-cas", say), await value_of(run.identity))

    return Step("forget-cas", Call(work, str(progress.oldest)))


def rewrite_secrets(run: Run) -> Step | None:
    """It is the encryption key's last phase. The API servers keep the old keys, to read older snapshots."""

    async def work(run: Run, cluster: Applier, identity: Identity) -> None:
        progress = identity.progress(Key.ENCRYPTION)
        if progress.phase is Phase.DROP:
            prefix = run.kubernetes.api_server.extra_args.get("etcd-prefix", "/registry").rstrip("/")
            await secrets.rewrite(cluster, identity.generation(Key.ENCRYPTION, progress.newest)["name"], prefix)

    return _step(run, "rewrite-secrets", Key.ENCRYPTION, Phase.DROP, work)
