"""Steps that the state must hold whole: those that run on a delete, and first logins, whose output is the host key."""

from collections.abc import Sequence

from pulumi import Alias, Output, Resource, ResourceOptions
from pulumi_command import local

from . import client, script
from .login import Login, known_hosts, ssh_config, with_jumps
from .step import Step


def relayed(
    logins: Sequence[Login],
    step: Step,
    *,
    subject: str,
    parent: Resource,
    after: Sequence[Resource] | Output[Sequence[Resource]] = (),
    patience: int,
    advice: str,
    on_delete: bool = False,
    gone_if: str = "",
    as_root: bool = True,
    released_as: str = "",
) -> local.Command:
    """Runs the step on the first machine that answers, through this computer's `ssh`, and needs no program for it.

    It runs once for each value of its triggers, or `on_delete`, when Pulumi deletes it.

    :param gone_if: A delete goes on when nothing answers. With this, it does so only if that variable is true.
    """

    def shell(user: str) -> str:
        return client.with_sudo(user, client.marked(f"{step.bash} -s")) if as_root else client.marked("sh -s")

    data = {
        "ALIASES": [login.alias for login in logins],
        "USERS": [login.user for login in logins],
        "SHELLS": [Output.concat(login.user).apply(shell) for login in logins],
        "KEYS": Output.all(*(hop.private_key for hop in with_jumps(logins))).apply(lambda keys: sorted(set(keys))),
        "SSH_CONFIG": ssh_config(logins),
        "SSH_OPTIONS": client.OPTIONS,
        "KNOWN_HOSTS": known_hosts(logins),
        "PAYLOAD": step.once_known(lambda known: script.render(step.files if as_root else step.scripts, known)),
        "START": client.START,
        "PATIENCE": patience,
        "ADVICE": advice,
        "MAY_BE_GONE": on_delete,
        "GONE_IF": gone_if,
    }
    return local.Command(
        f"{subject}-{step.name}",
        stdin=Step(step.name, (), data).once_known(lambda known: script.render(["ssh/scripts/relay.sh"], known)),
        create=None if on_delete else "exec bash -s",
        delete="exec bash -s" if on_delete else None,
        triggers=list(step.triggers),
        logging=local.Logging.STDERR if on_delete else local.Logging.NONE,
        add_previous_output_in_env=False,
        opts=ResourceOptions(
            parent=parent,
            depends_on=after if isinstance(after, Output) else list(after),
            aliases=[Alias(f"{subject}-{released_as}")] if released_as else None,
            delete_before_replace=on_delete,  # or the old step would undo the new one
            additional_secret_outputs=["stdout", "stderr"],
            ignore_changes=None if on_delete else ["connection", "create", "stdin"],
        ),
    )
