"""What a run sets on volumes, storage classes and namespaces."""

from components.live.membership import namespaces, volumes
from tests.support import objects

from .world import World, wanted

CONTROL = ["dev-control-1"]


def test_keelyards_classes_and_their_claimed_volumes_keep_their_data():
    world = World(CONTROL)
    record = world.model.record
    record["storageclasses"] = [{"metadata": {"name": n}, "reclaimPolicy": "Delete"} for n in ("local-path", "own")]
    record["persistentvolumes"] = [
        objects.volume("claimed", policy="Delete"),
        objects.volume("being-freed", policy="Delete", phase="Released"),
        objects.volume("of-another-class", policy="Delete", kind="own"),
    ]
    assert world.run(volumes.retain_volumes, wanted(CONTROL), ["local-path"]) == ""
    assert [one["reclaimPolicy"] for one in record["storageclasses"]] == ["Retain", "Delete"]
    policies = [one["spec"]["persistentVolumeReclaimPolicy"] for one in record["persistentvolumes"]]
    assert policies == ["Retain", "Delete", "Delete"]


def test_pod_security_is_lowered_only_where_the_file_names_the_namespace():
    world = World(CONTROL)
    before = {"open": None, "strict": "restricted", "named": "restricted"}
    world.model.record["namespaces"] = [objects.namespace(name, level) for name, level in before.items()]
    assert world.run(namespaces.secure, wanted(CONTROL), dict.fromkeys(before, "baseline"), ["named"]) == ""
    after = [one["metadata"]["labels"][namespaces.ENFORCE] for one in world.model.record["namespaces"]]
    assert after == ["baseline", "restricted", "baseline"]
