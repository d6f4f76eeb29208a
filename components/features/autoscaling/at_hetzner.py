"""What autoscaled pools need of the site: its checks, the steps that leave no server behind, and calls to its API."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass

from pulumi import Resource, ResourceOptions
from pulumi_command import local

from ...config import Problem
from ...engine.site import Request
from ...hetzner import offer
from ...hetzner.project import Growth, Project, SizeRange, Supplies
from ...history import settings
from ...live.membership.api import Json
from ...ssh import script
from .groups import SWEEP, Group, groups_of, mark_of, saved_groups
from .joiner import marks


def _order_of(group: Group) -> offer.Order:
    path = f"pools.{group.pool_name}"
    image_path = f"{path}.image" if group.pool.image else "hetzner.image"
    return offer.Order(group.server_type, f"{path}.serverType", group.image, image_path, group.location)


def _taken_addresses(project: Project) -> Iterator[Problem]:
    """Hetzner gives an autoscaled server any free address, which may be one that a later node is to have."""
    new = [node for node in project.request.nodes if node.name not in project.saved.servers]
    if not new or not (groups := saved_groups(project.request.edit)):
        return
    listed = project.account.every("/servers", label_selector=marks.GROUP)
    own = (server for server in listed if server["labels"][marks.GROUP] in groups)
    holders = {card["ip"]: server["name"] for server in own for card in server["private_net"]}
    for node in (node for node in new if node.address in holders):
        found = f"{node.name} would have the address {node.address}, which {holders[node.address]} has"
        yield Problem(node.path, f"{found}. Give the node a higher number, or a new pool a firstAddress")


def _problems(project: Project) -> Iterator[Problem]:
    edit = project.request.edit
    orders = {group.name: _order_of(group) for group in groups_of(edit.config)}
    changed = {*settings.changed_paths(edit.config, edit.settings_before)}
    unchanged = (name for name, order in orders.items() if not changed & {order.type_path, order.image_path})
    yield from offer.problems(project.account, orders, made={*unchanged} & {*saved_groups(edit)})
    yield from _taken_addresses(project)


def _sweeps(supplies: Supplies, parent: Resource) -> list[Resource]:
    """Each deletes a group's servers when it is deleted, with no program and no cluster.

    In a destroy that is after the control planes, which would order new ones, and before the subnet.
    """
    project = supplies.project
    return [
        local.Command(
            f"{group.name}-{SWEEP}",
            delete="exec bash -s",
            stdin=script.render(["hetzner/scripts/api.sh", "features/autoscaling/scripts/sweep.sh"], {}),
            environment={**project.account.variables(), "NODE_GROUP": group.name},
            logging=local.Logging.STDERR,
            add_previous_output_in_env=False,
            opts=ResourceOptions(
                parent=parent, depends_on=[supplies.subnet], additional_secret_outputs=["environment"]
            ),
        )
        for group in groups_of(project.config)
    ]


def growth(request: Request) -> Growth:
    ranges = [SizeRange(one.server_type, one.location, one.min, one.max) for one in groups_of(request.config)]
    return Growth(ranges, _problems, _sweeps)


@dataclass(frozen=True)
class Servers:
    """The cluster's autoscaled servers. These calls block."""

    project: Project
    network: int
    ssh_key: int
    user_data: str

    def listed(self) -> list[Json]:
        """Includes those of groups that no state knows, which the autoscaler of a restored snapshot may have made."""

        def is_own(server: Json) -> bool:
            is_here = all(card["network"] == self.network for card in server["private_net"])
            return is_here and server["labels"][marks.GROUP].endswith(mark_of(self.project.cluster))

        servers = self.project.account.servers_now(marks.GROUP)
        return [server for server in servers if is_own(server) and server["status"] != "deleting"]

    def order(self, group: Group, old: Json) -> Json:
        """Makes a successor as the autoscaler would, which then counts it as its own."""
        return self.project.account.create_server(
            name=f"{group.name}-{secrets.token_hex(8)}",
            server_type=group.server_type,
            image=group.image,
            location=group.location,
            user_data=self.user_data,
            labels={marks.GROUP: group.name, marks.REPLACES: str(old["id"])},
            ssh_keys=[self.ssh_key],
            networks=[self.network],
            public_net={"enable_ipv4": False, "enable_ipv6": False},
        )

    def delete(self, server: Json) -> None:
        self.project.account.delete_server(server["id"])
