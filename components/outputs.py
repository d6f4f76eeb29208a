"""What a stack exports."""

from typing import Any

from pulumi import CustomResource, Output

from .config import StackConfig
from .kubeadm import Kubeadm, parent
from .machine import Site
from .ssh.keys import KeyRing
from .ssh.login import known_hosts, ssh_config


def collect(
    config: StackConfig, site: Site, kubeadm: Kubeadm, keys: KeyRing, settled: CustomResource
) -> dict[str, Any]:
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
        "sshPrivateKey": Output.secret(keys.private_key),
        "knownHosts": known_hosts(logins),
        **site.outputs,
    }
    if (kubeconfig := kubeadm.admin_kubeconfig()) is not None:
        outputs["kubeconfig"] = Output.secret(kubeconfig)
    if kubeadm.kubeconfigs:
        outputs["kubeconfigs"] = Output.secret(kubeadm.kubeconfigs)
    if config.allow_join:
        offer = Output.from_input(parent.share(config, site, kubeadm.context.identity))
        outputs[parent.OUTPUT] = Output.secret(Output.all(offer, settled.id)[0])
    return outputs
