"""Things that go wrong on a running cluster, each with what `keelyard status` must then say, and of whom."""

from typing import NamedTuple

CONTROL, WORKER, OTHER, GATEWAY = "dev-control-1", "dev-general-1", "dev-general-2", "dev-gateway"
_MANIFESTS, _STATE = "/etc/kubernetes/manifests", "/var/lib/keelyard"
_BRIEF = (
    'sed \'s/"clusterName"/"certificateValidityPeriod": "96h", &/\' /etc/kubernetes/keelyard/kubeadm.yaml >/run/brief'
)
_INGRESS = "-n ingress-nginx"


class Fault(NamedTuple):
    plant: str  # a command: on `subject` if that is a machine, unless it starts with kubectl
    subject: str
    words: str
    cause_ends: str = ""  # what "fix what it said" takes, on the same machine


# The faults of each group can be there together, and none hides another.
_DRIFT = {
    "a stopped kubelet": Fault("systemctl stop kubelet", WORKER, "kubelet.service is not running"),
    "a disabled kubelet": Fault("systemctl disable kubelet", OTHER, "kubelet.service would not start"),
    "a masked runtime": Fault("systemctl mask --now containerd", OTHER, "containerd.service is not running"),
    "a stopped backup timer": Fault("systemctl disable --now keelyard-backup.timer", CONTROL, "keelyard-backup.timer"),
    "a deleted unit": Fault(
        "systemctl stop keelyard-route; rm /etc/systemd/system/keelyard-route.service; systemctl daemon-reload",
        *(WORKER, "keelyard-route.service is missing"),
    ),
    "a lost sysctl": Fault("sysctl -w net.ipv4.ip_forward=0", WORKER, "net.ipv4.ip_forward is no longer 1"),
    "a lost file of sysctls": Fault("rm /etc/sysctl.d/99-keelyard.conf", OTHER, "99-keelyard.conf is missing"),
    "the runtime's settings": Fault("echo '# mine' >>/etc/containerd/config.toml", WORKER, "config.toml was changed"),
    "the kubelet's settings": Fault("rm -r /etc/kubernetes/keelyard/kubelet.d", OTHER, "50-keelyard.conf is missing"),
    "passwords for sshd": Fault(
        "sed -i s/no$/yes/ /etc/ssh/sshd_config.d/00-keelyard-logins.conf", GATEWAY, "logins.conf was changed"
    ),
    "the gateway's NAT": Fault("nft flush ruleset", GATEWAY, "lost its rules"),
    "a lost backup program": Fault(f"rm {_STATE}/bin/backup", CONTROL, "bin/backup is missing"),
    "a lost scheduler": Fault(f"rm {_MANIFESTS}/kube-scheduler.yaml", CONTROL, "kube-scheduler.yaml is missing"),
    "a deleted ingress controller": Fault(
        f"kubectl delete daemonset {_INGRESS} controller", "add-ons", "DaemonSet ingress-nginx/controller is missing"
    ),
    "the network's settings": Fault(
        """kubectl patch configmap -n kube-flannel flannel -p '{"data": {"net-conf.json": "{}"}}'""",
        *("add-ons", "edited, at data.net-conf.json"),
    ),
    "a deleted role": Fault("kubectl delete clusterrole flannel", "add-ons", "ClusterRole flannel is missing"),
    "a deleted CoreDNS": Fault("kubectl delete deployment -n kube-system coredns", "add-ons", "coredns is missing"),
    "a deleted kube-proxy": Fault("kubectl delete daemonset -n kube-system kube-proxy", "add-ons", "proxy is missing"),
    "a lost label": Fault(f"kubectl label node {OTHER} keelyard/pool-", OTHER, "labels.keelyard/pool"),
}
_WITH_REMEDIES_OF_THEIR_OWN = {
    "a failing backup": Fault(
        f"mount --bind /bin/false /usr/bin/restic; ! {_STATE}/bin/backup",
        *(CONTROL, "last backup failed", "umount /usr/bin/restic"),
    ),
    "a certificate that ends": Fault(
        f"{_BRIEF}; kubeadm certs renew front-proxy-client --config /run/brief", CONTROL, "client.crt expires in"
    ),
    "no replica of CoreDNS": Fault(
        "kubectl scale deployment -n kube-system coredns --replicas=0", "add-ons", "coredns has 0 of 0"
    ),
    "a forgotten cordon": Fault(f"kubectl cordon {WORKER}", WORKER, "It is cordoned"),
}
_WITHOUT_THE_API = {
    "a flag that crashes the API": Fault(
        f"sed -i 's/^    - kube-apiserver$/&\\n    - --no-such-flag=1/' {_MANIFESTS}/kube-apiserver.yaml; "
        "while curl -sk https://127.0.0.1:6443/readyz; do sleep 1; done",
        *(CONTROL, "kube-apiserver was given --no-such-flag by hand"),
    ),
    "an old backup": Fault(f"touch -d '3 days ago' {_STATE}/last-backup", CONTROL, "no backup for 3 days"),
}
FAULTS = {"drift": _DRIFT, "other remedies": _WITH_REMEDIES_OF_THEIR_OWN, "no API": _WITHOUT_THE_API}
