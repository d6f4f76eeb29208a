"""Takes a joined stack's nodes out of the parent's cluster when the stack is destroyed."""

from pulumi_command import local

from ..ssh.relay import relayed
from ..ssh.step import Step
from .api import scripts
from .context import Context

PARENT_IS_GONE = "KEELYARD_PARENT_IS_GONE"
_ADVICE = (
    "So its nodes are still in the parent's cluster, and no machine was deleted or reset. Run pulumi destroy again "
    f"when that cluster answers. If it is gone for good, run `{PARENT_IS_GONE}=true pulumi destroy`."
)


def leave(context: Context) -> local.Command:
    """It depends on the machines, so Pulumi deletes it while they still run."""
    maintenance, name = context.config.maintenance, context.config.name
    data = {
        "STACK": name,
        "ENDPOINT": context.endpoint.url,
        "OPERATOR": context.operator,
        "DRAIN_SECONDS": maintenance.drain_timeout,
        "FORCE_DRAIN": maintenance.force_drain is True,
        "MAY_LOSE": sorted(context.history.consent.ids),
    }
    seconds = 900 + 20 * (maintenance.drain_timeout + 300)
    # Its own control planes can reach the parent's API when the parent's take no login.
    own = [machine.login for machine in context.control_planes]
    return relayed(
        [*context.control_logins, *own],
        Step("leave", scripts("lib/api", "lib/retire", "leave"), data, seconds=seconds),
        subject=name,
        parent=context.parent,
        after=[*(machine.resource for machine in context.machines), *context.endpoint.lasts],
        patience=20,
        advice=_ADVICE,
        gone_if=PARENT_IS_GONE,
        on_delete=True,
    )
