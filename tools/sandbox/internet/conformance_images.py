"""The images that Kubernetes 1.34's conformance suite pulls, with Debian's programs in place of Alpine's."""

from pathlib import Path

from .. import cache
from ..shell import run
from ..tools import debian, go, go_programs
from . import etcd
from .images import FILES, base, pinned_registry, with_libraries
from .oci import Layer, Registry

VERSION = "1.34.3"

_PACKAGES = "apache2-bin bind9-dnsutils busybox curl iproute2 netcat-openbsd nginx"
_OWN = FILES / "conformance"


def programs() -> Path:
    return go.build(go_programs.conformance(VERSION))


def source() -> Path:
    return go.source("k8s.io/kubernetes", f"v{VERSION}")


def _system() -> Path:
    script = _OWN / "customize.sh"

    def bootstrap(folder: Path) -> None:
        run(
            *("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=essential", "--skip=output/dev"),
            *(f"--dpkgopt=path-exclude=/usr/share/{skipped}/*" for skipped in ("doc", "man", "locale")),
            *(f"--include={_PACKAGES}", f"--customize-hook={script}", "trixie", folder / "root.tar", debian.mirror()),
        )

    key = f"debian/conformance-{cache.digest(_PACKAGES, script.read_bytes())}"
    return cache.folder(key, "making the base of the conformance images (about 1 min, once)", bootstrap) / "root.tar"


def _fill(registry: Registry) -> None:
    system, upstream, here = _system(), source() / "test/images", "registry.k8s.io/e2e-test-images"
    files = {"agnhost": programs() / "agnhost", "coredns": go.build(go_programs.COREDNS) / "coredns"}
    files |= {file.name: file for file in upstream.glob("agnhost/porter/localhost.*")}
    agnhost = Layer(files, {"agnhost-2": "agnhost"}, ["uploads"])
    registry.add(f"{here}/agnhost:2.56", [system, agnhost], ["/agnhost"], ["pause"])
    pictures = Layer({file.name: file for file in upstream.glob("nautilus/html/*")})
    registry.add(f"{here}/nautilus:1.7", [system, agnhost, pictures], ["/agnhost"], ["test-webserver"])
    registry.add(f"{here}/jessie-dnsutils:1.7", [system], command=["bash"])
    # Debian's build of busybox's shell drops variables such as `data-1`, which upstream's passes on. So `sh` is bash.
    # /bin/sh stays busybox's, as a test compares the wording of its error.
    shell = with_libraries({"usr/local/bin/sh": debian.system() / "rootfs/usr/bin/bash"})
    registry.add(f"{here}/busybox:1.37.0-1", [base(), shell], command=["sh"])
    for tag in ("1.14-4", "1.15-4"):
        registry.add(f"{here}/nginx:{tag}", [system], command=["nginx", "-g", "daemon off;"])
    site = {"httpd.conf": _OWN / "httpd.conf", "usr/local/apache2/htdocs/index.html": upstream / "httpd/index.html"}
    for tag in ("2.4.38-4", "2.4.39-4"):
        serve = ["apache2", "-DFOREGROUND", "-f", "/httpd.conf"]
        registry.add(f"{here}/httpd:{tag}", [system, Layer(site)], command=serve)
    registry.add(f"{here}/nonewprivs:1.3", [Layer({"setuid/nnp": programs() / "nnp"})], command=["/setuid/nnp"])
    sample = Layer({"sample-apiserver": programs() / "sample-apiserver"})
    registry.add(f"{here}/sample-apiserver:1.29.2", [sample], ["/sample-apiserver"])
    registry.add("registry.k8s.io/etcd:3.6.4-0", [Layer(etcd.programs("3.6.4-0"))])


def images() -> Path:
    recipe = cache.digest(*(file.read_bytes() for file in (Path(__file__), *sorted(_OWN.iterdir()))))
    return pinned_registry(f"conformance-{recipe}", _fill)
