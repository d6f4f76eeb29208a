"""Does to a node of the sandbox what Talos' controllers do to their machine."""

import base64
import ipaddress
import json
import shutil
import socket
import subprocess
import threading
import uuid
from pathlib import Path

from .api import Config

_ETC, _PKI = Path("/etc/kubernetes"), Path("/var/lib/kubelet/pki")
_NETWORK = Path("/run/systemd/network/00-talos.network")
_VAR = ("/var/lib/kubelet", "/var/lib/containerd", "/var/lib/local-path", "/var/lib/cni", "/etc/cni/net.d", str(_ETC))
_PATH = "/opt/system/bin:/usr/local/sbin:/usr/sbin:/usr/bin"


def _run(*words: str) -> str:
    """A controller that fails only says so on the console."""
    ran = subprocess.run(words, capture_output=True, text=True, check=False)
    if ran.returncode:
        print(f"{' '.join(words)}: {ran.stderr.strip()}")
    return ran.stdout


def _kubelet_settings(config: Config) -> Config:
    """C/k8s/kubelet_spec.go, but for the cgroups, which systemd has here, and `protectKernelDefaults`."""
    network = config["cluster"].get("network", {})
    services = ipaddress.ip_network(network.get("serviceSubnets", ["10.96.0.0/12"])[0])
    return {
        "clusterDomain": network.get("dnsDomain", "cluster.local"),
        "clusterDNS": [str(services[10])],
        "serializeImagePulls": False,
        "failSwapOn": False,
        "tlsMinVersion": "VersionTLS13",
        **config["machine"]["kubelet"].get("extraConfig", {}),
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "x509": {"clientCAFile": f"{_ETC}/ca.crt"},
            "webhook": {"enabled": True},
            "anonymous": {"enabled": False},
        },
        "authorization": {"mode": "Webhook"},
        "rotateCertificates": True,
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "resolvConf": "/run/systemd/resolve/resolv.conf",
        "cgroupDriver": "systemd",
    }


def _bootstrap_kubeconfig(cluster: Config) -> Config:
    server = {"server": cluster["controlPlane"]["endpoint"], "certificate-authority-data": cluster["ca"]["crt"]}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": server}],
        "users": [{"name": "kubelet", "user": {"token": cluster["token"]}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "kubelet"}}],
        "current-context": "local",
    }


class Node:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kubelet: object = None  # what it was started with
        # A container would keep the host's.
        Path("/run/boot_id").write_text(f"{uuid.uuid4()}\n")
        _run("mount", "--bind", "/run/boot_id", "/proc/sys/kernel/random/boot_id")

    def configure(self, config: Config) -> None:
        machine = config["machine"]
        with self._lock:
            socket.sethostname(machine["network"]["hostname"].partition(".")[0])
            self._set_address(machine["network"])
            for module in machine.get("kernel", {}).get("modules", ()):
                _run("modprobe", module["name"])
            for key, value in machine.get("sysctls", {}).items():
                _run("sysctl", "-w", f"{key}={value}")
            _run("systemctl", "start", "containerd")
            self._start_kubelet(config)

    def _set_address(self, network: Config) -> None:
        for card in (card for card in network.get("interfaces", ()) if card.get("addresses")):
            lines = [
                "[Match]",
                f"Name={card['interface']}",
                "[Network]",
                *(f"Address={one}" for one in card["addresses"]),
            ]
            lines += (f"Gateway={route['gateway']}" for route in card.get("routes", ()))
            lines += (f"DNS={server}" for server in network.get("nameservers") or ["1.1.1.1", "8.8.8.8"])
            if not _NETWORK.exists() or _NETWORK.read_text() != "\n".join(lines):
                _NETWORK.write_text("\n".join(lines))
                _run("networkctl", "reload")
                _run("networkctl", "reconfigure", card["interface"])
                _run(
                    "/usr/lib/systemd/systemd-networkd-wait-online", f"--interface={card['interface']}", "--timeout=20"
                )

    def _start_kubelet(self, config: Config) -> None:
        """C/k8s/kubelet_service.go. It is no container here, and comes from a plain download."""
        kubelet, hostname = config["machine"]["kubelet"], config["machine"]["network"]["hostname"]
        subnets = [ipaddress.ip_network(one) for one in kubelet.get("nodeIP", {}).get("validSubnets", ["0.0.0.0/0"])]
        own = [one for one in self.addresses() if any(ipaddress.ip_address(one) in subnet for subnet in subnets)]
        files = {
            "kubelet.yaml": json.dumps(_kubelet_settings(config)),
            "bootstrap-kubeconfig": json.dumps(_bootstrap_kubeconfig(config["cluster"])),
            "ca.crt": base64.b64decode(config["cluster"]["ca"]["crt"]).decode(),
        }
        if not own:
            print("no suitable node IP found")
        if not own or self._kubelet == (files, kubelet):
            return
        flags = {
            "config": f"{_ETC}/kubelet.yaml",
            "bootstrap-kubeconfig": f"{_ETC}/bootstrap-kubeconfig",
            "kubeconfig": f"{_ETC}/kubeconfig-kubelet",
            "cert-dir": str(_PKI),
            "hostname-override": hostname if kubelet.get("registerWithFQDN") else hostname.partition(".")[0],
            "node-ip": own[0],
            **kubelet.get("extraArgs", {}),
        }
        if self._kubelet:
            _run("systemctl", "stop", "talos-kubelet")
        program = Path("/var/lib/images", kubelet["image"].replace(":", "/"), "kubelet")
        if not program.exists():
            url = f"https://{program.relative_to('/var/lib/images')}"
            _run("curl", "-fsS", "--retry", "5", "--retry-all-errors", "--create-dirs", "-o", str(program), url)
            _run("chmod", "755", str(program))
        _ETC.mkdir(exist_ok=True)
        for name, text in files.items():
            (_ETC / name).write_text(text)
        unit = ("--unit=talos-kubelet", "--collect", "-pRestart=always", "-pRestartSec=2", f"--setenv=PATH={_PATH}")
        _run("systemd-run", *unit, str(program), *(f"--{flag}={value}" for flag, value in flags.items()))
        self._kubelet = (files, kubelet)

    def addresses(self) -> list[str]:
        cards = json.loads(_run("ip", "-json", "address"))
        return [one["local"] for card in cards for one in card["addr_info"]]

    def api_servers(self) -> list[str]:
        if not (_PKI / "kubelet-client-current.pem").exists():
            return []
        kubectl = ("/opt/system/bin/kubectl", f"--kubeconfig={_ETC}/kubeconfig-kubelet", "--request-timeout=5s")
        slices = ("endpointslices", "--namespace=default", "--field-selector=metadata.name=kubernetes")
        return _run(*kubectl, "get", *slices, "-o", "jsonpath={.items[*].endpoints[*].addresses[*]}").split()

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def erase_var(self) -> None:
        for folder in _VAR:
            shutil.rmtree(folder, ignore_errors=True)  # some are mounts, and only get empty

    def restart(self, *, powers_off: bool = False) -> None:
        _run("systemctl", "poweroff" if powers_off else "reboot")
