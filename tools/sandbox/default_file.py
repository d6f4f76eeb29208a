"""Which stack file `sandbox up` takes when it is given none."""

from pathlib import Path

from . import cache
from .product import pins
from .stackfile import StackFile
from .world.lifecycle import IMPORT_ROOT

DEMO = Path(__file__).with_name("Pulumi.dev.yaml")
_VERSION = pins.PINS.releases["kubernetes"].version
_AS_SHIPPED = {
    "kubernetes": {"version": _VERSION},
    "ingress": {"controller": "nginx"},
    "hetzner": {"location": "fsn1", "adminCidrs": ["203.0.113.7/32"], "domain": "example.com"},
    "pools": {"control": {"role": "control-plane", "count": 1}, "general": {"count": 2, "serverType": "cpx22"}},
}


def of(project: Path) -> Path:
    """The project's own, unless that is Keelyard's unedited sample, whose Kubernetes would have to be compiled."""
    own = project / "Pulumi.dev.yaml"
    if project.resolve() != IMPORT_ROOT.resolve() or StackFile(own).settings() != _AS_SHIPPED:
        return own
    cache.say(f"using {DEMO}, whose Kubernetes needs no build. To try an edit, make it there")
    return DEMO
