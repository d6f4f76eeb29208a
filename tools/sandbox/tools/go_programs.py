"""The programs that the sandbox builds from Go modules, as data."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class GoProgram:
    """One Go module and the binaries made from it."""

    name: str
    module: str
    version: str
    packages: dict[str, str]  # binary -> package
    minutes: int  # a cold build on two cores, for the progress line
    variables: dict[str, str] = field(default_factory=dict)  # set with -X
    files: dict[str, str] = field(default_factory=dict)  # written beside go.mod
    replacements: dict[str, str] = field(default_factory=dict)
    staging_version: str = ""  # for modules that the go.mod replaces by folders of its own repository
    cgo: bool = False
    optimised: tuple[str, ...] = ("all",)  # patterns of packages; those that do little work build sooner without


PULUMI = GoProgram(
    "pulumi",
    "github.com/pulumi/pulumi/pkg/v3",
    "v3.277.0",
    {"pulumi": "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi"},
    minutes=4,
    variables={"github.com/pulumi/pulumi/sdk/v3/go/common/version.Version": "v3.277.0"},
    optimised=(  # not the three clouds' SDKs
        "github.com/pulumi/...",
        "github.com/segmentio/...",
        "golang.org/x/...",
        "google.golang.org/grpc/...",
        "google.golang.org/protobuf/...",
    ),
)

_PROVIDER_MAIN = """package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() { provider.Serve("kubernetes", "4.24.1", []byte("{}"), nil) }
"""

KUBERNETES_PROVIDER = GoProgram(
    "pulumi-kubernetes",
    "github.com/pulumi/pulumi-kubernetes/provider/v4",
    "v4.0.0-20260115033456-f47bc2d6f199",
    {"pulumi-resource-kubernetes": "."},
    minutes=6,
    optimised=(),
    files={"main.go": _PROVIDER_MAIN},
)

CRICTL = GoProgram(
    "crictl", "sigs.k8s.io/cri-tools", "v1.37.0", {"crictl": "sigs.k8s.io/cri-tools/cmd/crictl"}, 1, optimised=()
)

CONTAINERD = GoProgram(
    "containerd",
    "github.com/containerd/containerd/v2",
    "v2.4.2",
    {name: f"github.com/containerd/containerd/v2/cmd/{name}" for name in ("containerd", "containerd-shim-runc-v2")},
    minutes=3,
    variables={"github.com/containerd/containerd/v2/version.Version": "v2.4.2"},
)

METRICS_SERVER = GoProgram(
    "metrics-server",
    "sigs.k8s.io/metrics-server",
    "v0.8.1",
    {"metrics-server": "sigs.k8s.io/metrics-server/cmd/metrics-server"},
    3,
)
_LOCAL_PATH = "github.com/rancher/local-path-provisioner"
LOCAL_PATH = GoProgram("local-path", _LOCAL_PATH, "v0.0.37", {"local-path-provisioner": _LOCAL_PATH}, 2)

_KUBE_ROUTER = "github.com/cloudnativelabs/kube-router/v2"
KUBE_ROUTER = GoProgram(
    "kube-router", _KUBE_ROUTER, "v2.1.0", {"kube-router": f"{_KUBE_ROUTER}/cmd/kube-router"}, 2, optimised=()
)
_METALLB = "go.universe.tf/metallb"
METALLB = GoProgram(
    "metallb", _METALLB, "v0.16.2", {part: f"{_METALLB}/{part}" for part in ("controller", "speaker")}, 2, optimised=()
)

# Only the plugins that kubeadm's Corefile names: the full set brings three clouds' SDKs.
_COREDNS_PLUGINS = "cache errors forward health kubernetes loadbalance loop metrics ready reload"
_COREDNS_MAIN = (
    'package main\n\nimport (\n"github.com/coredns/coredns/coremain"\n'
    + "".join(f'_ "github.com/coredns/coredns/plugin/{plugin}"\n' for plugin in _COREDNS_PLUGINS.split())
    + ")\n\nfunc main() { coremain.Run() }\n"
)
COREDNS = GoProgram(
    "coredns",
    "github.com/coredns/coredns",
    "v1.14.7",
    {"coredns": "."},
    2,
    files={"main.go": _COREDNS_MAIN},
    optimised=(),
)

# Flannel's Tencent backend is left out: these empty types stand where its SDK would.
_TENCENT = "github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud"
_TENCENT_FILES = {
    "common/go.mod": f"module {_TENCENT}/common\n",
    "common/common.go": """package common
func StringPtr(s string) *string { return &s }
func StringPtrs(s []string) []*string { return nil }
func BoolPtr(b bool) *bool { return &b }
""",
    "common/errors/errors.go": """package errors
type TencentCloudSDKError struct{ error }
""",
    "vpc/go.mod": f"module {_TENCENT}/vpc\n",
    "vpc/v20170312/vpc.go": """package v20170312
import "errors"
var absent = errors.New("built without the Tencent backend")
type Client struct{}
type Filter struct { Name *string; Values []*string }
type Route struct { DestinationCidrBlock, GatewayId, GatewayType, RouteType *string; Enabled *bool; RouteId *uint64 }
type RouteTable struct { RouteTableId *string; RouteSet []*Route }
type Request struct { Filters []*Filter; RouteTableId *string; Routes []*Route }
type Reply struct { Response *struct { RouteTableSet []*RouteTable } }
func NewClientWithSecretId(a, b, c string) (*Client, error) { return nil, absent }
func NewDescribeRouteTablesRequest() *Request { return &Request{} }
func NewDeleteRoutesRequest() *Request { return &Request{} }
func NewCreateRoutesRequest() *Request { return &Request{} }
func (*Client) DescribeRouteTables(*Request) (*Reply, error) { return nil, absent }
func (*Client) DeleteRoutes(*Request) (*Reply, error) { return nil, absent }
func (*Client) CreateRoutes(*Request) (*Reply, error) { return nil, absent }
""",
}
FLANNEL = GoProgram(
    "flannel",
    "github.com/flannel-io/flannel",
    "v0.28.10",
    {"flanneld": "github.com/flannel-io/flannel", "install-conf": "github.com/flannel-io/flannel/cmd/install_conf"},
    minutes=2,
    files=_TENCENT_FILES,
    replacements={f"{_TENCENT}/common": "./common", f"{_TENCENT}/vpc": "./vpc"},
    cgo=True,
    optimised=(),
)

_ETCD_MAIN = """package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
"""


def etcd(version: str, clients: str) -> GoProgram:
    modules = [f"go.etcd.io/etcd/{part}/v3" for part in ("server", "etcdctl", "etcdutl")]
    packages = {"etcd": ".", "etcdctl": modules[1], "etcdutl": modules[2]}
    pins = {module: f"{module}@v{clients}" for module in modules[1:]}
    return GoProgram("etcd", modules[0], f"v{version}", packages, 1, files={"main.go": _ETCD_MAIN}, replacements=pins)


_KUBERNETES_BINARIES = "kubeadm kubelet kubectl kube-apiserver kube-controller-manager kube-scheduler kube-proxy"


def kubernetes(version: str) -> GoProgram:
    major, minor, _ = version.split(".")
    stamp = {"gitVersion": f"v{version}", "gitMajor": major, "gitMinor": minor}
    return GoProgram(
        "kubernetes",
        "k8s.io/kubernetes",
        f"v{version}",
        {name: f"k8s.io/kubernetes/cmd/{name}" for name in _KUBERNETES_BINARIES.split()},
        minutes=9,
        variables={f"k8s.io/component-base/version.{key}": value for key, value in stamp.items()},
        staging_version=f"v0.{version.split('.', 1)[1]}",
    )


def conformance(version: str) -> GoProgram:
    """The suite, its runner, and the programs of its images."""
    packages = {
        "e2e.test": "k8s.io/kubernetes/test/e2e",
        "ginkgo": "github.com/onsi/ginkgo/v2/ginkgo",
        "agnhost": "k8s.io/kubernetes/test/images/agnhost",
        "nnp": "k8s.io/kubernetes/test/images/nonewprivs",
        "sample-apiserver": "k8s.io/sample-apiserver",
    }
    return replace(kubernetes(version), name="conformance", packages=packages, minutes=8, optimised=())
