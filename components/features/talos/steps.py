"""The steps of a Talos node. Two act when they are deleted, so that `pulumi destroy` needs no program for them."""

import json
from dataclasses import replace

from pulumi import Output, Resource, ResourceOptions
from pulumi_command import local

from ...digest import digest
from ...engine.behind import Behind
from ...engine.lines import Resources
from ...engine.private import value_of, without_dependencies
from ...engine.records import keep_secret
from ...engine.site import Undeleted
from ...engine.step import Call, Relay, Script, Step
from ...history.record import label_of
from ...kubeadm.access import MoreAccess
from ...kubeadm.applied import compared
from ...kubeadm.certificates import Pair
from ...kubeadm.identity import Identity
from ...kubeadm.run import Run, once_in_a_run, scripts
from ...live.applied import Applied
from ...live.membership import labels
from ...live.membership.picture import WantedNode
from ...ssh import script
from ...ssh.client import Say
from . import admission, keys, plan, talosctl
from .bring_up import Boot, BringUp
from .machine_config import MachineConfig, registry_logins
from .plan import TalosNode

own_scripts = script.files_in("features/talos/scripts")


def nodes(run: Run) -> list[TalosNode]:
    return plan.nodes_of(run.edit)


def members(run: Run) -> list[TalosNode]:
    return [one for one in nodes(run) if not plan.is_new(run.edit, one.name)]


@once_in_a_run
def _kept(run: Run) -> Output[dict[str, str]]:
    """Keeps Talos' CA and the stack's credential, whose signatures would differ in each run."""

    def issue(identity: Identity) -> dict[str, str]:
        signer = keys.authority(identity.pair("ca"))
        return {**signer._asdict(), "login": keys.talosconfig(run.shared.name, signer)}

    return keep_secret(f"{run.name}-talos-keys", run.identity.apply(issue), run.component).output


def _signer(run: Run) -> Output[Pair]:
    return _kept(run).apply(lambda kept: Pair(kept["certificate"], kept["key"]))


async def _machine(run: Run, one: TalosNode) -> talosctl.Machine:
    return talosctl.Machine(one.name, one.address, await value_of(_kept(run)["login"]))


def introduce(run: Run) -> None:
    """Tells the rest of the run what it can't learn from machines with SSH."""
    undeleted = [name for name in sorted(run.edit.departed) if f"{name}-talos-entry" in run.last.resources]
    if undeleted:
        others = run.parts.find(Undeleted) or Undeleted()
        run.parts.add(others._replace(due=[*others.due, *undeleted]))
    if not nodes(run):
        return
    addresses = {one.name: one.address for one in nodes(run)}
    run.parts.add(MoreAccess({"talos": addresses, "talos_authority": _signer(run).apply(list)}))
    for one in (one for one in nodes(run) if one.name in run.last.settled_nodes):

        async def is_silent(one: TalosNode = one) -> bool:
            return not await (await _machine(run, one)).boot_id()

        run.parts[Behind].look_with(one.name, is_silent)


def remove_entry(run: Run, one: TalosNode) -> Step:
    """Has the signers forget the node. That comes after its reset, for which it may need a new certificate."""
    data = {"ENDPOINT": run.endpoint.url, "OPERATOR": run.operator, "STACK": run.config.name, "LEAVING": one.name}
    remove = Script("talos-entry", [*scripts("lib/api"), *own_scripts("remove-entry")], data)
    advice = f"If the cluster lives on, run `kubectl delete configmap -n kube-system keelyard-talos-{one.name}`."
    return Step("talos-entry", Relay(run.shared.control_logins, remove, patience=10, advice=advice, on_delete=True))


def release(run: Run, one: TalosNode) -> Resources:
    """Resets the machine when it has left the file, or the stack is destroyed. It runs on this computer."""

    def text(login: str) -> str:
        data = {"NODE": one.name, "ADDRESS": one.address, "LOGIN": login, "INSTALL_IT": talosctl.INSTALL_IT}
        return script.render(own_scripts("reset"), data)

    def declare(after: list[Resource]) -> list[Resource]:
        stdin: Output[str] = Output.secret(_kept(run)["login"].apply(text))
        command = local.Command(
            f"{one.name}-release",
            stdin=stdin,
            delete="exec bash -s",
            logging=local.Logging.STDERR,
            add_previous_output_in_env=False,
            opts=ResourceOptions(parent=run.component, depends_on=after),
        )
        return [command]

    return Resources(declare)


def _first_labels(run: Run, one: TalosNode) -> dict[str, str]:
    machine = label_of(f"{one.name} {run.edit.planned.departures.get(one.name, 0)}")
    return {"keelyard/stack": run.config.name, "keelyard/machine": machine, "keelyard/ingress": "false"}


def _labels(run: Run, one: TalosNode) -> list[Applied]:
    own = {"node-role.kubernetes.io/worker": "", "keelyard/pool": one.node.pool_name}
    return labels.objects({one.name: {**own, **_first_labels(run, one), **one.node.pool.labels}})


def _config(run: Run, one: TalosNode) -> Output[MachineConfig]:
    def make(identity: Identity, signer: Pair) -> MachineConfig:
        trusted = identity.pair("ca").certificate
        return MachineConfig(one, run.kubernetes, run.endpoint.url, trusted, signer, _first_labels(run, one))

    return run.identity.apply(lambda identity: _signer(run).apply(lambda signer: make(identity, signer)))


@once_in_a_run
def _applied(run: Run) -> Output[list[Applied]]:
    """Returns what the steps of all the nodes apply, as they have one name and so one note."""

    def objects(signer: Pair) -> list[Applied]:
        own = (admission.objects_of(one, run.config.name, signer) + _labels(run, one) for one in nodes(run))
        return [*admission.shared_objects(), *(applied for some in own for applied in some)]

    return _signer(run).apply(objects)


def bring_up(run: Run, one: TalosNode) -> Step:
    """Installs the machine, or compares it with the file and upgrades or reconfigures it."""
    rendered, reboot = _config(run, one), run.config.maintenance.reboot or ""

    async def work(say: Say) -> None:
        config: MachineConfig = await value_of(rendered)
        taints = tuple(f"{taint.key}:{taint.effect}" for taint in one.node.taints)
        wanted = WantedNode(config.labels["keelyard/machine"], one.address, taints=taints)
        cluster = await run.applier(plan.STEP, say)
        logins = keys.derived(config.signer.key, json.dumps(registry_logins(run.kubernetes))).hex()[:16]
        await BringUp(
            cluster=replace(cluster, wanted=replace(cluster.wanted, nodes={one.name: wanted})),
            config=config,
            machine=await _machine(run, one),
            boot=Boot(one.talos.image, reboot, logins),
            objects=[*admission.shared_objects(), *admission.objects_of(one, run.config.name, config.signer)],
            labels=_labels(run, one),
            may_install=plan.is_new(run.edit, one.name),
            has_been_reset=one.name in run.edit.planned.departures,
        ).run()

    inputs = rendered.apply(lambda config: digest([config.text(), one.node.pool.labels, reboot, run.edit.restores]))
    step = Step(plan.STEP, Call(work, Output.secret(without_dependencies(inputs))), is_verified=True)
    return compared(run, step, _applied(run))
