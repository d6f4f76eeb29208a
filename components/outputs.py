"""What a stack exports."""

from typing import Any

from pulumi import CustomResource, Output

from .engine.login import known_hosts, ssh_config
from .features.joining import parent
from .kubeadm.access import admin_kubeconfig, kubeconfigs
from .kubeadm.run import Run


def collect(run: Run, settled: CustomResource) -> dict[str, Any]:
    config, site = run.config, run.site
    logins = [*(machine.login for machine in site.machines), *site.others]
    files = f"~/.ssh/keelyard/{config.name}"
    outputs: dict[str, Any] = {
        "apiEndpoint": site.endpoint.public_url,
        "nodes": {
            machine.name: {"role": machine.node.pool.role, "pool": machine.node.pool_name, "address": machine.address}
            | ({"disks": dict(machine.disks.devices)} if machine.disks.devices else {})
            for machine in site.machines
        },
        "sshConfig": ssh_config(
            logins, f"IdentityFile {files}/sshPrivateKey", f"UserKnownHostsFile {files}/knownHosts"
        ),
        "sshPrivateKey": Output.secret(run.keys.private_key),
        "knownHosts": known_hosts(logins),
        **site.outputs,
    }
    if (kubeconfig := admin_kubeconfig(run)) is not None:
        outputs["kubeconfig"] = Output.secret(kubeconfig)
    if run.people:
        outputs["kubeconfigs"] = Output.secret(kubeconfigs(run))
    if config.allow_join:
        offer = Output.from_input(parent.share(config, site, run.identity))
        outputs[parent.OUTPUT] = Output.secret(Output.all(offer, settled.id)[0])
    return outputs
