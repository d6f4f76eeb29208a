"""Renders what a `Relay` feeds to bash on this computer: relay.sh, with the logins and the script as its data."""

from pulumi import Output

from ..ssh import client, script, shell
from .login import known_hosts, ssh_config, with_jumps
from .script import Script
from .step import Relay


def relay_text(step: str, relay: Relay) -> Output[str]:
    logins, payload = relay.logins, relay.script
    files = [script.PRELUDE, *payload.files] if relay.as_root else payload.files

    def start_shell(user: str) -> str:
        if relay.as_root:
            return client.with_sudo(user, client.marked(f"{shell.bash(payload.seconds)} -s"))
        return client.marked("sh -s")

    data = {
        "ALIASES": [login.alias for login in logins],
        "USERS": [login.user for login in logins],
        "SHELLS": [Output.concat(login.user).apply(start_shell) for login in logins],
        "KEYS": Output.all(*(hop.private_key for hop in with_jumps(logins))).apply(lambda keys: sorted(set(keys))),
        "SSH_CONFIG": ssh_config(logins),
        "SSH_OPTIONS": client.OPTIONS,
        "KNOWN_HOSTS": known_hosts(logins),
        "PAYLOAD": payload.once_known(lambda known: script.render(files, known)),
        "START": client.START,
        "PATIENCE": relay.patience,
        "ADVICE": relay.advice,
        "MAY_BE_GONE": relay.on_delete,
        "GONE_IF": relay.gone_if,
    }
    return Script(step, (), data).once_known(lambda known: script.render(script.shared("relay"), known))
