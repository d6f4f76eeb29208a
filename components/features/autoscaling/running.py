"""Starts the autoscaler in the live cluster, and takes it away."""

from collections.abc import Sequence

from ...failure import Failure
from ...live.membership import readiness
from ...live.membership.actions import Action, applying, known, known_or
from ...live.membership.api import Json
from ...live.membership.apply import Applier
from ...live.membership.observe import observe
from ...poll import Poll
from . import autoscaler, reports
from .groups import Group
from .joiner import marks

_START_SECONDS = 300


async def _wait_for_autoscaler(cluster: Applier, groups: Sequence[Group]) -> None:
    """Its pod is Ready as soon as it starts. Only its report shows that it has taken the groups."""
    cluster.say("waiting for the autoscaler")
    async for _ in Poll(_START_SECONDS):
        workloads = known_or((await observe(cluster.api, "addons")).addons, ())
        is_new = any(one.name == autoscaler.NAME and readiness.runs(one, down=0) for one in workloads)
        if is_new and {*known_or(await reports.of_autoscaler(cluster.api), {})} == {group.name for group in groups}:
            return
    logs = await cluster.api.kubectl("logs", "-n", "kube-system", f"deployment/{autoscaler.NAME}", "--tail=4")
    said = "".join(f"\n  | {line[:300]}" for line in (logs.stdout or logs.reason).splitlines())
    remedy = f"See kubectl describe pod -n kube-system {autoscaler.NAME}, then run pulumi up again."
    raise Failure(f"The autoscaler has not started in {_START_SECONDS // 60} minutes. Its log ends:{said}\n{remedy}")


async def _forget_pods_on_dead_nodes(cluster: Applier) -> None:
    """A dead node never confirms that the old autoscaler has ended, and the new one would wait for that."""
    nodes = await cluster.ask(lambda picture: known(picture.nodes))
    own = ("pods", "-n", "kube-system", "-l", f"app.kubernetes.io/name={autoscaler.NAME}", "--force")
    for node in (node for node in nodes.values() if node.is_control_plane and not node.is_ready):
        await cluster.do(Action("delete", details=(*own, "--field-selector", f"spec.nodeName={node.name}")))


async def start(cluster: Applier, manifests: Sequence[Json], groups: Sequence[Group]) -> None:
    await _forget_pods_on_dead_nodes(cluster)
    await cluster.do(applying(manifests))
    await _wait_for_autoscaler(cluster, groups)


async def remove(cluster: Applier) -> None:
    """Returns once its pod has ended. The rights go before the Leases, so that nothing makes those again."""
    await _forget_pods_on_dead_nodes(cluster)
    own = ("-n", "kube-system", "-l", autoscaler.LABEL)
    rest = "configmaps,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings"
    left = (f"lease/{marks.NAME}", "lease/cluster-autoscaler", f"configmap/{reports.AUTOSCALERS_STATUS}")
    await cluster.do(
        Action("delete", details=("deployments", *own, "--cascade=foreground")),
        Action("delete", details=(rest, *own)),
        Action("delete", details=(*left, "-n", "kube-system", "--ignore-not-found")),
    )
