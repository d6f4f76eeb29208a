"""Takes a joined stack's nodes out of the parent's cluster when the stack is destroyed."""

from pulumi_command import local

from ..ssh.relay import relayed
from ..ssh.step import Step
from .api import scripts
from .context import Context


def leave(context: Context) -> local.Command:
    """It depends on the machines, so Pulumi deletes it while they still run."""
    maintenance, name = context.config.maintenance, context.config.name
    data = {
        "STACK": name,
        "ENDPOINT": context.endpoint.url,
        "OPERATOR": context.operator,
        "DRAIN_SECONDS": maintenance.drain_timeout,
        "FORCE_DRAIN": maintenance.force_drain is True,
    }
    seconds = 900 + 20 * (maintenance.drain_timeout + 300)
    # Without its own to fall back on, they would be wiped while etcd counts them, and a live parent could lose quorum.
    own = [machine.login for machine in context.control_planes]
    return relayed(
        [*context.control_logins, *own],
        Step("leave", scripts("lib/api", "lib/retire", "leave"), data, seconds=seconds),
        subject=name,
        parent=context.parent,
        after=[*(machine.resource for machine in context.machines), *context.endpoint.lasts],
        patience=20,
        advice=f"If the parent's cluster still exists, remove the nodes of {name} from it by hand.",
        on_delete=True,
    )
