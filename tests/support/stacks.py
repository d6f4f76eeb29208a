"""Stack files for tests to start from."""

HETZNER = {
    "kubernetes": {"version": "1.34.3"},
    "hetzner": {"location": "fsn1", "adminCidrs": ["203.0.113.7/32"], "domain": "example.com"},
    "pools": {"control": {"role": "control-plane", "count": 3}, "general": {"count": 2}},
}
SMALL = {**HETZNER, "pools": {"control": {"role": "control-plane", "count": 1}, "general": {"count": 1}}}
TINY = {**HETZNER, "pools": {"control": {"role": "control-plane", "count": 1}, "general": {"count": 0}}}
TWO_WORKERS = {**HETZNER, "pools": {"control": {"role": "control-plane", "count": 1}, "general": {"count": 2}}}
THREE_CONTROL_PLANES = {**HETZNER, "pools": {"control": {"role": "control-plane", "count": 3}, "general": {"count": 1}}}

S3 = {"endpoint": "https://s3.example.com", "bucket": "etcd", "accessKey": "a", "secretKey": "b"}
WITH_COPY = {"s3": S3, "password": "a password that is long enough"}

# With a virtual address, a run that removes a control plane waits half a minute for stale connections to drop.
OWN_ENDPOINT = {"apiEndpoint": {"host": "k8s.example.com"}}

PROXMOX = {
    "kubernetes": {"version": "1.34.3"},
    "proxmox": {
        "endpoint": "https://pve.lan:8006",
        "node": "pve1",
        "template": 9000,
        "network": {"bridge": "vmbr0", "gateway": "192.168.1.1"},
    },
    "apiEndpoint": {"virtualIp": "192.168.1.10"},
    "pools": {
        "control": {"role": "control-plane", "count": 3, "firstAddress": "192.168.1.11/24", "firstVmId": 211},
        "general": {"count": 2, "cores": 4, "memory": "8GiB", "disk": "40GiB"},
    },
}

TALOS_POOL = {
    "talos": {"version": "1.12.6", "installDisk": "/dev/nvme0n1"},
    "labels": {"node.longhorn.io/create-default-disk": "true"},
    "taints": ["failover=only:PreferNoSchedule"],
    "hosts": {"pc": {"address": "192.168.1.60"}},
}
ONE_VM = {**PROXMOX, "pools": {"control": {**PROXMOX["pools"]["control"], "count": 1}}}
WITH_TALOS = {**ONE_VM, "pools": {**ONE_VM["pools"], "failover": TALOS_POOL}}
