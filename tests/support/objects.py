"""Kubernetes objects as the API lists them, for the sandbox's model of a cluster."""


def volume(name, claim="shop/data", node=None, phase="Bound", policy="Retain", kind="local-path", size="10Gi"):
    namespace, _, claim_name = claim.partition("/")
    provisioner = {"local-path": "rancher.io/local-path", "hcloud-volumes": "csi.hetzner.cloud"}.get(kind)
    spec = {
        "capacity": {"storage": size},
        "claimRef": {"namespace": namespace, "name": claim_name},
        "persistentVolumeReclaimPolicy": policy,
        "storageClassName": kind,
    }
    if node:
        rule = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
    annotations = {"pv.kubernetes.io/provisioned-by": provisioner} if provisioner else {}
    return {
        "metadata": {"name": name, "uid": f"uid-of-{name}", "annotations": annotations},
        "spec": spec,
        "status": {"phase": phase},
    }


def namespace(name, level=None):
    return {"metadata": {"name": name, "labels": {"pod-security.kubernetes.io/enforce": level} if level else {}}}


def ingress(name, served_by="nginx", **annotations):
    notes = {f"nginx.ingress.kubernetes.io/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return {
        "metadata": {"namespace": "shop", "name": name, "annotations": notes},
        "spec": {"ingressClassName": served_by},
    }
