"""Builds the cluster that the stack file describes."""

import atexit
import gc

import pulumi

gc.set_threshold(200_000)  # nearly all that the program makes lasts until it ends
atexit.register(gc.freeze)  # and need not be swept up then

from components import Cluster, load  # noqa: E402

for key, value in Cluster("cluster", load()).outputs.items():
    pulumi.export(key, value)
