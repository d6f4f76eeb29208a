"""Gets a new server from its user data to a login under its lasting host key."""

import json
from collections.abc import Container
from dataclasses import replace

import pulumi
import pulumi_hcloud as hcloud
from pulumi import Output, Resource, ResourceOptions

from ..engine.keys import KeyPair, KeyRing
from ..engine.login import Login
from ..engine.machine import HALF_MADE
from ..engine.private import value_of, without_dependencies
from ..engine.script import Script
from ..engine.site import Rebuild
from ..engine.step import Call
from ..ssh.client import Say

_NO_LOGIN = (
    "Check that hetzner.adminCidrs has this computer's address. The host key and the login come from cloud-init, so "
    "see its log in Hetzner's console: an image without it can't be used. Then run pulumi up again, or replace the "
    "server."
)


def user_data(keys: KeyRing, machine: str) -> Output[str]:
    """The least that makes a machine reachable. cloud-init writes files before it installs host keys."""

    def render(login_key: str, private: str, public: str) -> str:
        authorized = {"path": "/root/.ssh/authorized_keys", "content": f"{login_key}\n", "permissions": "0600"}
        # The gateway drops a connection that is silent for two minutes, and a step is silent while it works.
        alive = {"path": "/etc/ssh/sshd_config.d/00-keelyard-alive.conf", "content": "ClientAliveInterval 15\n"}
        config = {"write_files": [authorized, alive], "ssh_keys": {"ecdsa_private": private, "ecdsa_public": public}}
        return f"#cloud-config\n{json.dumps({**config, 'ssh_pwauth': False})}\n"

    first = keys.first_host_key(machine)
    text = Output.all(keys.public_key, first.private, first.public).apply(lambda parts: render(*parts))
    return without_dependencies(Output.secret(text))


def kept_as_made(
    parent: Resource, address: str, *after: Resource, holds_data: bool, rebuild: Rebuild
) -> ResourceOptions:
    """Any of these would rebuild the server or switch it off.

    A failed update marks a server as half made too, so one that may hold data is never replaced for that.
    """
    ignored = ["userData", "sshKeys", "image", "serverType", "placementGroupId"]
    # Unset, it means false: after a refresh, that would end backups that someone turned on, and so delete them.
    ignored.append("backups")
    return ResourceOptions(
        parent=parent,
        depends_on=[*after, *rebuild.after],
        replace_on_changes=None if holds_data else [HALF_MADE],
        ignore_changes=ignored,
        delete_before_replace=True,
        replacement_trigger=address + rebuild.suffix,
    )


def report_image(name: str, server: hcloud.Server, image: str, remedy: str) -> None:
    def compare(found: str) -> None:
        if found != image:
            pulumi.log.warn(f"{name} keeps the {found} that it was made with, not {image}. {remedy}")

    server.image.apply(compare)


def set_up(
    login: Login,
    script: Script,
    keys: KeyRing,
    server: hcloud.Server,
    pinned: Container[str],
    host_key: KeyPair | None = None,
) -> Call:
    """Runs the script, and on a new server first pins its host key. `pinned` has the ids of those that are not new."""

    async def pin_host_key(say: Say) -> None:
        first, lasting = keys.first_host_key(login.alias), host_key or keys.host_key(login.alias)
        data = {"NODE": login.alias, "PRIVATE_KEY": lasting.private, "PUBLIC_KEY": lasting.public}
        pin = Script("pin-host-key", ["ssh/scripts/first-login.sh", "hetzner/scripts/pin-host-key.sh"], data)
        say("waiting for SSH")
        # Ubuntu's first boot can stall for four minutes without a public address (terraform-provider-hcloud#1074).
        patience = 900 if login.jump else 240
        # An earlier try may have removed the first key.
        await pin.run(replace(login, host_key=first.public), say, login, patience=patience, advice=_NO_LOGIN)

    async def work(say: Say) -> None:
        if await value_of(server.id) not in pinned:
            await pin_host_key(say)
        await script.run(login, say)

    inputs = Output.concat(server.id, " ", Output.unsecret(script.fingerprint()))
    return Call(work, without_dependencies(inputs))


def setup_scripts(*last: str) -> list[str]:
    shared = [f"ssh/scripts/{name}.sh" for name in ("apt", "units", "care", "firewall")]
    return [*shared, *(f"hetzner/scripts/{name}.sh" for name in ("retire-key", *last))]
