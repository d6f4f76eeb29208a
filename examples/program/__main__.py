"""Keelyard as a library: a cluster from the stack file, and an app of your own on it."""

import pulumi
import pulumi_kubernetes as k8s
from keelyard.components import Cluster, load

cluster = Cluster("cluster", load())
pod = {"containers": [{"name": "app", "image": "busybox:1.37", "command": ["httpd", "-f"]}]}
k8s.core.v1.Pod("app", metadata={"name": "app"}, spec=pod, opts=cluster.options())
for key, value in cluster.outputs.items():
    pulumi.export(key, value)
