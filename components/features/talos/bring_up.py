"""Brings one Talos machine to what the file says: installs, configures, upgrades or reboots it, and looks."""

import asyncio
import datetime as dt
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from ...failure import Failure
from ...live.applied import Applied
from ...live.membership import labels, steps
from ...live.membership.actions import Action, applying, known, known_or_fail
from ...live.membership.api import Json
from ...live.membership.apply import Applier
from ...live.membership.observe import listed
from ...live.membership.picture import LiveNode, Unknown
from ...poll import Poll
from . import admission, keys, talosctl
from .machine_config import MachineConfig
from .talosctl import words_of

_BOOTED = "keelyard/talos-booted"
_SECONDS_TO_ANSWER, _SECONDS_TO_BOOT, _SECONDS_TO_BE_READY, _SECONDS_TO_SET = 20, 900, 600, 30


class Boot(NamedTuple):
    """What takes effect only when the machine boots. Its Node has a note of what it last booted with."""

    image: str
    reboot: str  # the value of `maintenance.reboot`
    logins: str  # a keyed digest of the registries'

    def needs_reboot_after(self, last: "Boot") -> bool:
        return self.logins != last.logins or self.reboot not in ("", last.reboot)


@dataclass(frozen=True)
class BringUp:
    """One node in one run. `cluster` knows only that node.

    :param may_install: Whether the preview has said that its disk is erased.
    :param has_been_reset: Whether the machine may have an earlier install, which Talos would keep.
    """

    cluster: Applier
    config: MachineConfig
    machine: talosctl.Machine
    boot: Boot
    objects: Sequence[Applied]
    labels: Sequence[Applied]
    may_install: bool
    has_been_reset: bool

    @property
    def name(self) -> str:
        return self.machine.name

    async def run(self) -> None:
        node, clock_lead = await self.cluster.ask(lambda seen: (known(seen.nodes).get(self.name), seen.clock_lead))
        await self._refuse_what_is_taken(node)
        await self.cluster.do(applying(one.manifest for one in self.objects))
        async with self._token(clock_lead, is_needed=not (node and node.is_ready)):
            is_fresh = await self._reach()
            await self._update(node, is_fresh=is_fresh)
            await self._wait_for_kubelet()
        await self._check_sysctls()
        await self._put_in_service()

    async def _refuse_what_is_taken(self, node: LiveNode | None) -> None:
        stack = self.cluster.wanted.stack
        if node and node.stack != stack:
            raise Failure(f"The cluster has a Node named {self.name} that is not this stack's. Choose another name.")
        for entry in await admission.entries_in_a_step(self.cluster.api):
            if entry["stack"] != stack and (entry["node"] == self.name or entry["address"] == self.machine.address):
                found = f"{entry['node']} at {entry['address']} is a Talos node of the stack {entry['stack']}"
                raise Failure(f"{self.name}: {found}. Take it out of one of the two files.")

    @asynccontextmanager
    async def _token(self, clock_lead: float, *, is_needed: bool) -> AsyncIterator[None]:
        """Lets its kubelet ask for a certificate. If the run is killed, the token runs out by itself."""
        if not is_needed:
            yield
            return
        now = dt.datetime.now(dt.UTC) + dt.timedelta(seconds=clock_lead)
        secret = admission.token_secret(keys.bootstrap_token(self.config.signer, self.name), now)
        deletion = Action(
            "delete", details=("secret", secret["metadata"]["name"], "-n", "kube-system", "--ignore-not-found")
        )
        await self.cluster.do(applying([secret]))
        try:
            yield
        except Failure:
            with suppress(Failure):
                await self.cluster.do(deletion)
            raise
        await self.cluster.do(deletion)

    async def _reach(self) -> bool:
        """Returns once Talos' API is open, and tells whether the machine had to be installed for that."""
        first = self.config.of.first_address
        self.cluster.say(f"reaching Talos at {self.machine.address}")
        async for _ in Poll(_SECONDS_TO_ANSWER):
            as_member, as_new = await asyncio.gather(self.machine.greet(), talosctl.ask_for_maintenance_mode(first))
            if as_member.succeeded:
                return False
            if as_new.succeeded:
                await self._install(first)
                return True
        raise Failure(
            f"{self.name}: no machine waits in maintenance mode at {first}, and none with this cluster's config "
            f"answers at {self.machine.address}. Nothing was installed.\n  | {words_of(as_new)}\n"
            f"  | {words_of(as_member)}\nLook at its console, and check that this computer reaches its port 50000, "
            "and that it reaches the control planes' port 50001. Then run pulumi up again."
        )

    async def _install(self, address: str) -> None:
        one = self.config.of
        if not self.may_install:
            raise Failure(
                f"{self.name} has joined before, and the machine at {address} is in maintenance mode, so its disk was "
                f"left alone. If it has started from the USB stick, take that out. To install it anew, "
                f"{one.node.how_to_reset}."
            )
        assert one.node.host
        self.cluster.say(f"installing Talos {one.talos.version} to {one.talos.install_disk}")
        answer = await talosctl.install(address, self.config.text(), one.node.host.cert_fingerprint)
        if not answer.succeeded:
            raise Failure(f"{self.name}: the machine at {address} did not take its config.\n  | {words_of(answer)}")
        async for _ in Poll(_SECONDS_TO_BOOT):
            if (answer := await self.machine.greet()).succeeded:
                return
        raise Failure(
            f"{self.name} took its config, and its API has not opened at {self.machine.address}.\n"
            f"  | {words_of(answer)}\nIts console says whether it could install to {one.talos.install_disk}, and "
            "whether it reaches the control planes' port 50001. Fix that, and run pulumi up again."
        )

    async def _node(self) -> Json | Unknown:
        """Returns its Node, which is empty if there is none."""
        found = await listed(self.cluster.api, dict, "nodes", "--field-selector", f"metadata.name={self.name}")
        if isinstance(found, Unknown):
            return found
        return next((one for one in found if one["metadata"]["name"] == self.name), {})

    async def _last_boot(self) -> Boot:
        notes = known_or_fail(await self._node()).get("metadata", {}).get("annotations", {})
        if _BOOTED in notes:
            return Boot(*json.loads(notes[_BOOTED]))
        return (
            self.boot._replace(image="") if self.has_been_reset and self.config.of.talos.installer_image else self.boot
        )

    async def _update(self, node: LiveNode | None, *, is_fresh: bool) -> None:
        last, version = await self._last_boot(), self.cluster.wanted.version
        upgrades_talos = last.image != self.boot.image or await self.machine.version() != self.config.of.talos.version
        # A kubelet makes its Node only when it starts.
        reboots = not is_fresh and (not node or self.boot.needs_reboot_after(last))
        async with steps.back_in_service_on_failure(self.cluster, self.name):
            if node and (upgrades_talos or reboots or node.version != version):
                await steps.make_way(self.cluster, self.name, drain=True)
            if not is_fresh:
                self.cluster.say("sending its config")
                # The Talos that runs may not take the new Kubernetes.
                await self.machine.apply(self.config.text(node.version if node and upgrades_talos else version))
        if upgrades_talos:
            await self._restart(upgrades=True)
            await self.machine.apply(self.config.text())
        elif reboots:
            await self._restart(upgrades=False)

    async def _restart(self, *, upgrades: bool) -> None:
        if not (before := await self.machine.boot_id()):
            raise Failure(f"{self.name} has stopped answering at {self.machine.address}. Run pulumi up again.")
        self.cluster.say(f"upgrading it to Talos {self.config.of.talos.version}" if upgrades else "rebooting it")
        async with steps.back_in_service_on_failure(self.cluster, self.name):
            await (self.machine.upgrade(self.boot.image) if upgrades else self.machine.reboot())
        async for _ in Poll(_SECONDS_TO_BOOT):
            if await self.machine.boot_id() not in ("", before):
                break
        else:
            raise Failure(f"{self.name} has not come back. Look at its console, and run pulumi up again.")
        if (running := await self.machine.version()) != self.config.of.talos.version:
            found = f"{self.name} has come back with Talos {running}, and not {self.config.of.talos.version}"
            raise Failure(f"{found}. `talosctl dmesg` may say why. It stays drained until a run gets through.")

    async def _what_the_kubelet_lacks(self) -> str:
        if isinstance(node := await self._node(), Unknown):
            return node.reason
        if not node:
            return "The cluster has no Node of that name. See `kubectl get csr`."
        system, conditions = node["status"].get("nodeInfo", {}), node["status"].get("conditions", ())
        if system.get("kubeletVersion") != f"v{self.cluster.wanted.version}":
            return f"Its Node has the version {system.get('kubeletVersion')}."
        if system.get("bootID") != await self.machine.boot_id():
            return "Its kubelet has not reported since the machine started."
        if not any(one["type"] == "Ready" and one["status"] == "True" for one in conditions):
            return "Its Node is NotReady."
        # This takes the way of `kubectl logs`, so it needs the kubelet's serving certificate.
        answer = await self.cluster.api.kubectl("get", "--raw", f"/api/v1/nodes/{self.name}/proxy/configz")
        if not answer.succeeded:
            return f"The API can't reach its kubelet: {answer.reason}"
        has = json.loads(answer.stdout)["kubeletconfig"]
        # The kubelet writes other values in a form of its own.
        numbers = {
            key: value for key, value in self.config.kubelet_settings.items() if isinstance(value, int) and value
        }
        return next(
            (f"Its kubelet runs without the file's {key}." for key in numbers if has.get(key) != numbers[key]), ""
        )

    async def _wait_for_kubelet(self) -> None:
        """It must be seen twice, as Talos stops the old kubelet a moment after it has taken a config."""
        self.cluster.say("waiting for its kubelet")
        was_well, lack = False, ""
        async for _ in Poll(_SECONDS_TO_BE_READY, pause=2):
            lack = await self._what_the_kubelet_lacks()
            if was_well and not lack:
                return
            was_well = not lack
        if lack:
            raise Failure(
                f"{self.name}: {lack}\nSee its kubelet's log (docs/talos.md#look-at-it), and run pulumi up again."
            )

    async def _check_sysctls(self) -> None:
        """Talos only logs one that it can't set. kube-proxy sets some of conntrack's itself."""
        for key, value in self.config.of.node.pool.sysctls.items():
            async for _ in Poll(_SECONDS_TO_SET):
                answer = await self.machine.read(f"/proc/sys/{key.replace('.', '/')}")
                if answer.succeeded and (answer.stdout.split() == value.split() or "conntrack" in key):
                    break
            else:
                found = f"is {answer.stdout}, and not {value}" if answer.succeeded else f"is unread: {words_of(answer)}"
                raise Failure(f"{self.name}: the sysctl {key} {found}. Correct or remove it, and run pulumi up again.")

    async def _put_in_service(self) -> None:
        await labels.apply(self.cluster, self.labels)
        if taints := [str(taint) for taint in self.config.of.node.taints]:
            answer = await self.cluster.api.kubectl("taint", "node", self.name, "--overwrite", *taints)
            if not answer.succeeded:
                raise Failure(f"{self.name} could not be tainted: {answer.reason}\nRun pulumi up again.")
        await self.cluster.do(Action("annotate", self.name, (f"{_BOOTED}={json.dumps(self.boot)}",)))
        await steps.settle_nodes(self.cluster)
        await steps.wait_for_addons(self.cluster, nodes=1)
