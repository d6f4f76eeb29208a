"""Makes a server, and gets it from its user data to a login under its lasting host key."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pulumi
import pulumi_hcloud as hcloud
from pulumi import Output, Resource, ResourceHookBinding, ResourceOptions

from ..engine.keyring import KeyRing
from ..engine.login import KeyPair, Login
from ..engine.private import value_of, without_dependencies
from ..engine.site import HALF_MADE
from ..engine.step import Call, Script
from ..ssh.client import Say
from .project import Project

# A change to any but the last would rebuild the server or switch it off. `backups` is unset, which means false:
# after a refresh, that would end backups that someone turned on, and so delete them.
_KEPT_AS_MADE = ("userData", "sshKeys", "image", "serverType", "placementGroupId", "backups")
_NO_LOGIN = (
    "Check that hetzner.adminCidrs has this computer's address. The host key and the login come from cloud-init, so "
    "see its log in Hetzner's console: an image without it can't be used. Then run pulumi up again, or replace the "
    "server."
)


def cloud_config(login_keys: str, **more: object) -> str:
    """Returns the least user data that makes a machine reachable."""
    authorized = {"path": "/root/.ssh/authorized_keys", "content": f"{login_keys}\n", "permissions": "0600"}
    # The gateway drops a connection that is silent for two minutes, and a step is silent while it works.
    alive = {"path": "/etc/ssh/sshd_config.d/00-keelyard-alive.conf", "content": "ClientAliveInterval 15\n"}
    return f"#cloud-config\n{json.dumps({'write_files': [authorized, alive], **more, 'ssh_pwauth': False})}\n"


def _user_data(keys: KeyRing, machine: str) -> Output[str]:
    """Adds the machine's first host key. cloud-init writes files before it installs that."""

    def render(login_key: str, private: str, public: str) -> str:
        return cloud_config(login_key, ssh_keys={"ecdsa_private": private, "ecdsa_public": public})

    first = keys.first_host_key(machine)
    text = Output.all(keys.public_key, first.private, first.public).apply(lambda parts: render(*parts))
    return without_dependencies(Output.secret(text))


def make_server(
    project: Project,
    name: str,
    address: str,
    parent: Resource,
    after: Sequence[Resource],
    hooks: ResourceHookBinding | None = None,
    **arguments: Any,
) -> hcloud.Server:
    """Declares the server of a gateway or a node, with `address` as its private one."""
    request, order = project.request, project.orders[name]
    rebuild = request.rebuild(name)
    # A failed update marks a server as half made too, so one that may hold data is never replaced for that.
    may_hold_data = name in request.last.nodes and not project.saved.is_untouched(name)
    replaced_for = [] if may_hold_data else [HALF_MADE]
    if not project.is_fixed and name not in request.edit.node_records:
        # Hetzner deletes no primary IP that is in use. With this in the state, a gateway that moves is deleted first.
        replaced_for.append("publicNets")
    server = hcloud.Server(
        name,
        name=name,
        server_type=order.server_type,
        image=order.image,
        location=order.location,
        user_data=_user_data(request.keys, name),
        delete_protection=project.config.protect,
        rebuild_protection=project.config.protect,
        **arguments,
        opts=ResourceOptions(
            parent=parent,
            depends_on=[*after, *rebuild.after],
            replace_on_changes=replaced_for,
            ignore_changes=list(_KEPT_AS_MADE),
            delete_before_replace=True,
            hooks=hooks,
            replacement_trigger=address + rebuild.suffix,
        ),
    )
    project.servers.append(server)
    return server


def warn_of_old_image(project: Project, name: str, server: hcloud.Server, remedy: str) -> None:
    def compare(found: str) -> None:
        if found != (wanted := project.orders[name].image):
            pulumi.log.warn(f"{name} keeps the {found} that it was made with, not {wanted}. {remedy}")

    server.image.apply(compare)


def set_up(project: Project, server: hcloud.Server, login: Login, host_key: KeyPair, script: Script) -> Call:
    """Runs the script, and on a new server first installs `host_key`."""

    async def pin_host_key(say: Say) -> None:
        keys, name = project.request.keys, login.alias
        first = replace(login, host_key=keys.first_host_key(name).public, spares=keys.spares_at_first_boot(name))
        data = {"NODE": login.alias, "PRIVATE_KEY": host_key.private, "PUBLIC_KEY": host_key.public}
        pin = Script("pin-host-key", ["ssh/scripts/first-login.sh", "hetzner/scripts/pin-host-key.sh"], data)
        say("waiting for SSH")
        # Ubuntu's first boot can stall for four minutes without a public address (terraform-provider-hcloud#1074).
        patience = 900 if login.jump else 240
        # An earlier try may have removed the first key.
        await pin.run(first, say, login, patience=patience, advice=_NO_LOGIN)

    async def work(say: Say) -> None:
        # One that has joined was pinned, even if the first release's note of that has gone while it was down.
        pinned = project.saved.pinned_id(login.alias) or project.request.edit.last.joined.get(login.alias)
        if await value_of(server.id) != pinned:
            await pin_host_key(say)
        await script.run(login, say)

    inputs = Output.concat(server.id, " ", Output.unsecret(script.fingerprint()))
    return Call(work, without_dependencies(inputs))


def setup_scripts(*last: str) -> list[str]:
    shared = [f"ssh/scripts/{name}.sh" for name in ("apt", "units", "care", "firewall")]
    return [*shared, *(f"hetzner/scripts/{name}.sh" for name in ("retire-key", *last))]
