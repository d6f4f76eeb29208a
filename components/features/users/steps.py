"""Binds people to their roles."""

from pulumi import Output

from ...engine.private import value_of
from ...engine.step import Step
from ...kubeadm.run import Run
from ...live.membership import namespaces, rights
from ...live.membership.apply import Applier


def grant_users(run: Run) -> Step | None:
    """It stays once the file has had users or Pod Security, as it must take them away."""
    revisions = [number for setting in ("users", "podSecurity") if (number := run.edit.revision(setting))]
    if not revisions:
        return None
    config, users = run.config, {name: Output.unsecret(credential["user"]) for name, credential in run.people.items()}

    async def work(cluster: Applier) -> None:
        grants = [
            rights.Grant(name, await value_of(users[name]), person.role, person.namespaces)
            for name, person in config.users.items()
        ]
        await rights.revoke_others(cluster, grants)
        await namespaces.secure(cluster, config.pod_security, config.kubernetes.pod_security)
        await rights.grant_people(cluster, grants)

    return run.cluster_step("grant-users", work, users, *revisions)
