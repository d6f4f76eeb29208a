"""Which etcd an upgrade must pass through, and what a restore asks of etcd."""

import pytest

from components.config.version import Version
from components.kubeadm import etcd


@pytest.mark.parametrize(("minor", "tag"), [(33, ""), (34, "3.5.26-0"), (36, "3.5.26-0"), (37, "3.6.11-0")])
def test_the_floor_is_the_patch_that_etcds_guides_name(minor, tag):
    assert etcd.floor(minor).partition(":")[2] == tag


@pytest.mark.parametrize(
    ("version", "tool"),
    [
        (Version(1, 33, 4), ("etcdctl", "")),
        (Version(1, 34, 1), ("etcdutl", "registry.k8s.io/etcd:3.6.11-0")),
        (Version(1, 34, 3), ("etcdutl", "")),
        (Version(1, 37, 0), ("etcdutl", "")),
    ],
)
def test_a_restore_uses_an_image_that_has_its_tool(version, tool):
    assert etcd.restore_tool(version) == tool
