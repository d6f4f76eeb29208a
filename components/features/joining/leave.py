"""Takes a joined stack's nodes out of the parent's cluster when the stack is destroyed."""

from ...engine.script import Script
from ...engine.step import Relay, Step
from ...kubeadm.run import Run, scripts

PARENT_IS_GONE = "KEELYARD_PARENT_IS_GONE"
_ADVICE = (
    "So its nodes are still in the parent's cluster, and no machine was deleted or reset. Run pulumi destroy again "
    f"when that cluster answers. If it is gone for good, run `{PARENT_IS_GONE}=true pulumi destroy`."
)


def leave(run: Run) -> Step | None:
    config, maintenance = run.config, run.config.maintenance
    if not config.join:
        return None
    data = {
        "STACK": config.name,
        "ENDPOINT": run.endpoint.url,
        "OPERATOR": run.operator,
        "DRAIN_SECONDS": maintenance.drain_timeout,
        "FORCE_DRAIN": maintenance.force_drain is True,
        "MAY_LOSE": sorted(run.edit.consent.ids),
    }
    files = [*scripts("lib/api", "lib/retire"), "features/joining/scripts/leave.sh"]
    script = Script("leave", files, data, seconds=900 + 20 * (maintenance.drain_timeout + 300))
    # Its own control planes can reach the parent's API when the parent's take no login.
    logins = [*run.shared.control_logins, *(machine.login for machine in run.control_planes)]
    return Step("leave", Relay(logins, script, patience=20, advice=_ADVICE, on_delete=True, gone_if=PARENT_IS_GONE))
