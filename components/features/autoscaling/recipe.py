"""How a group's servers are set up: the scripts of any other worker, with blanks for the joiner to fill in."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pulumi import Input, Output

from ...config import Node
from ...config.nodes import serves_ingress
from ...digest import digest
from ...engine.login import KeyPair
from ...engine.site import Disks, Machine, Place
from ...engine.step import Script
from ...hetzner.settings import DATACENTERS
from ...history import settings
from ...kubeadm import join, labels, node_data, prepare
from ...kubeadm.certificates import Pair
from ...kubeadm.run import Run
from ...kubeadm.settings import flattened
from ...live.membership.picture import TOPOLOGY
from ...ssh import script, shell
from ..reboots import window
from .groups import Group, settings_of
from .joiner import marks

if TYPE_CHECKING:
    from ...hetzner.project import Supplies

own_scripts = script.files_in("features/autoscaling/scripts")
_KEY_NAME = "the joiner"  # no machine can have that name


def login_key(run: Run) -> KeyPair:
    """Returns the key with which the joiner logs in. It opens no other machine, and changes with `ssh.rotation`."""
    return run.keys.host_key(_KEY_NAME)


def _machine(run: Run, group: Group) -> Machine:
    """Stands for any server of the group. No step is declared for it, so the login that it borrows is never used."""
    name, address, server = (marks.blank(group.name, word) for word in ("name", "address", "id"))
    pool = group.pool
    node = Node(
        name, group.pool_name, "", pool, address, None, serves_ingress(run.config, pool), pool.taints, "hetzner"
    )
    return replace(
        run.control_planes[0],
        node=node,
        id=Output.from_input(server),
        address=Output.from_input(address),
        provider_id=f"hcloud://{server}",
        place=Place(group.location, DATACENTERS[group.location]),
        hardware=None,
        disks=Disks(),
        site="hetzner",
    )


def node_labels(run: Run, group: Group) -> dict[str, Input[str]]:
    """The autoscaler plans with these, and with the last two of its own accord."""
    machine = _machine(run, group)
    return {
        "kubernetes.io/os": "linux",
        **{TOPOLOGY + key: value for key, value in machine.topology.items()},
        **labels.all_labels(run, machine),
        "node.kubernetes.io/instance-type": group.server_type,
        marks.GROUP: group.name,
    }


def settings_digest(run: Run, group: Group) -> Output[str]:
    """It becomes a label at Hetzner. The stack's secret is in it, so that no password can be guessed from it."""
    counted = [settings_of(group, settings.digests(run.config)), run.keys.generation]
    return Output.unsecret(run.identity.apply(lambda identity: digest([identity.secret("autoscaled"), counted])))


def _scripts(run: Run, supplies: "Supplies", group: Group) -> list[Script]:
    from ...hetzner.servers import network_script  # its SDK is slow to import

    machine = _machine(run, group)
    serving = Pair(marks.blank(group.name, "certificate"), marks.blank(group.name, "key"))
    keys = {
        "SECRET_FILES": run.identity.apply(lambda identity: flattened(identity.node_files(serving, False))),
        "DISCOVERY": marks.blank(group.name, "kubeconfig"),
    }
    recognise = [*script.shared("first-login"), *own_scripts("recognise")]
    scripts = [
        Script("recognise", recognise, {"NODE": machine.name, "SERVER_ID": machine.id}),
        network_script(supplies.project, machine.node),
        prepare.installation(run, machine).given(IMAGES=run.addons.first_images(machine.node)),
        prepare.upkeep_script(run, machine),
    ]
    if run.shared.reboot_window:
        scripts.append(window.installation(run, machine))
    # It comes last, as the joiner leaves a server alone once that has a Node.
    joining = {**node_data.joining_without_keys(run, machine), **keys, "MUST_JOIN": True, "MUST_UPLOAD": False}
    return [*scripts, join.SCRIPT.given(**joining)]


def _rendered(one: Script) -> dict[str, Any]:
    return {"seconds": one.seconds, "text": one.once_known(lambda data: shell.text_of(one.name, one.files, data))}


def for_joiner(run: Run, supplies: "Supplies", group: Group) -> dict[str, Any]:
    serves = str(serves_ingress(run.config, group.pool)).lower()
    return {
        "max": group.max,
        "order": [group.pool_name, group.server_type, group.location],
        "settings": settings_digest(run, group),
        # The ingress balancer finds its targets by these.
        "serverLabels": supplies.project.labels(role="worker", pool=group.pool_name, ingress=serves),
        "nodeLabels": node_labels(run, group),
        "scripts": [_rendered(one) for one in _scripts(run, supplies, group)],
    }
