"""Binds people to their roles."""

from collections.abc import Mapping, Sequence

from pulumi import Output

from ...digest import digest
from ...engine.private import value_of
from ...engine.step import Step
from ...kubeadm.applied import compared
from ...kubeadm.run import Run
from ...live.applied import Applied
from ...live.membership import namespaces, rights
from ...live.membership.apply import Applier


def grant_users(run: Run) -> Step | None:
    """It stays once the file has had users or Pod Security, as it must take them away."""
    if not run.edit.has_used("users") and not run.edit.has_used("podSecurity"):
        return None
    config, users = run.config, {name: Output.unsecret(credential["user"]) for name, credential in run.people.items()}

    def grants(names: Mapping[str, str]) -> list[rights.Grant]:
        people = config.users.items()
        return [rights.Grant(name, names[name], person.role, person.namespaces) for name, person in people]

    def objects(names: Mapping[str, str]) -> Sequence[Applied]:
        limited = {namespace for person in config.users.values() for namespace in person.namespaces or ()}
        return [
            *namespaces.secured(config.pod_security, config.kubernetes.pod_security),
            *namespaces.made(limited - config.pod_security.keys()),
            *rights.people_bindings(grants(names)),
        ]

    async def work(cluster: Applier) -> None:
        wanted = grants({name: await value_of(user) for name, user in users.items()})
        await rights.revoke_others(cluster, wanted)
        await namespaces.secure(cluster, config.pod_security, config.kubernetes.pod_security)
        await rights.grant_people(cluster, wanted)

    roles = {name: person.model_dump(include={"role", "namespaces"}) for name, person in config.users.items()}
    levels = [config.pod_security, sorted(config.kubernetes.pod_security)]
    # Earlier releases gave nobody the Nodes, so the step must run again for those who now get them.
    nodes = [grant.person for grant in grants(dict.fromkeys(users, "")) if grant.needs_nodes]
    step = run.cluster_step("grant-users", work, users, digest([roles, levels, *nodes]))
    return compared(run, step, Output.all(**users).apply(objects) if users else objects({}))
