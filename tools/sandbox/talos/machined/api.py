"""Serves Talos' API: that of maintenance mode while there is no config, and else the real one once it is signed."""

import base64
import json
import random
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

import grpc
import yaml
from cryptography import x509
from cryptography.x509.oid import NameOID

from . import trustd, wire

Config = dict[str, Any]
PORT = 50000
DISKS = ("/dev/sda", "/dev/nvme0n1")
_REBOOT, _AUTO, _NO_REBOOT, _STAGED, _TRY = range(5)
# pkg/machinery/compatibility
_KUBERNETES = {"12": range(30, 36), "13": range(31, 37), "14": range(32, 38)}
# What may change under `machine` without a reboot (internal/app/machined/pkg/runtime/v1alpha1/v1alpha1_runtime.go).
_AT_ONCE = """
    ca acceptedCAs time certSANs install network sysfs sysctls logging controlPlane kubelet kernel registries pods
    seccompProfiles nodeAnnotations nodeLabels nodeTaints
"""


class System(Protocol):
    """What Talos does to its machine."""

    def configure(self, config: Config) -> None: ...

    def addresses(self) -> list[str]: ...

    def api_servers(self) -> list[str]: ...

    def read(self, path: str) -> bytes: ...

    def erase_var(self) -> None: ...

    def restart(self, *, powers_off: bool = False) -> None: ...


def _tag_of(image: str) -> str:
    found = re.search(r":(v1\.\d+\.\d+)$", image)
    return found[1] if found else ""


class Machined:
    """One boot of the machine.

    :param disk: A folder. `installed` in it is the system, `config` is the STATE partition, and `stick` names the
        Talos that it boots while none is installed.
    :param maintenance_pair: The key and the certificate of maintenance mode, in one text.
    """

    def __init__(self, disk: Path, system: System, talosctl: Path, maintenance_pair: bytes, listen_at: str) -> None:
        self._disk, self._system, self._talosctl = disk, system, talosctl
        self._maintenance_pair, self._listen_at = maintenance_pair, listen_at
        self._server: Any = None
        self._is_over = False
        installed = disk / "installed"
        self._version = (
            _tag_of(json.loads(installed.read_text())["image"]) if installed.exists() else (disk / "stick").read_text()
        )

    def _config(self) -> Config:
        config: Config = yaml.safe_load((self._disk / "config").read_text())
        return config

    def boot(self) -> None:
        """Returns once an API is open, which may be never."""
        if (self._disk / "erase-var").exists():
            self._system.erase_var()
            (self._disk / "erase-var").unlink()
        calls: dict[str, Any]
        if not (self._disk / "config").exists():
            calls = {"ApplyConfiguration": self._first_config, "Version": self._not_in_maintenance_mode}
            pair = (self._maintenance_pair, self._maintenance_pair)
            self._serve(calls, grpc.ssl_server_credentials([pair]))
            return
        self._system.configure(self._config())
        if identity := self._get_signed():
            calls = {"ApplyConfiguration": self._apply, "Version": self._tell_version, "Read": self._read}
            calls |= {"Reboot": self._reboot, "Upgrade": self._upgrade, "Reset": self._reset}
            pairs = [(identity.key, identity.certificate)]
            tls = grpc.ssl_server_credentials(pairs, identity.authority, require_client_auth=True)
            self._serve({name: _for_admins(call) for name, call in calls.items()}, tls)

    def stop(self) -> None:
        self._is_over = True
        if self._server:
            self._server.stop(1).wait()

    def _serve(self, calls: dict[str, Any], tls: Any) -> None:
        handlers = {
            name: (grpc.unary_stream_rpc_method_handler if name == "Read" else grpc.unary_unary_rpc_method_handler)(
                call
            )
            for name, call in calls.items()
        }
        service = grpc.method_handlers_generic_handler("machine.MachineService", handlers)
        self._server = grpc.server(ThreadPoolExecutor(4), [service])
        self._server.add_secure_port(f"{self._listen_at}:{PORT}", tls)
        self._server.start()

    def _get_signed(self) -> trustd.Identity | None:
        """It knows the API's endpoint, and the API servers once its kubelet may list them (C/k8s/endpoint.go)."""
        machine, cluster = self._config()["machine"], self._config()["cluster"]
        authority = base64.b64decode(machine["ca"]["crt"])
        while not self._is_over:
            endpoints = [str(urlsplit(cluster["controlPlane"]["endpoint"]).hostname), *self._system.api_servers()]
            request = trustd.request_for(machine["network"]["hostname"], self._system.addresses())
            try:
                return trustd.ask(random.choice(endpoints), authority, machine.get("token", ""), *request)
            except grpc.RpcError as error:
                print(f"failed to sign API server CSR: {error.details()}")
                time.sleep(1)
        return None

    def _validated(self, text: bytes, context: Any) -> Config:
        command = [str(self._talosctl), "validate", "--mode=metal", "--config=/dev/stdin"]
        if (ran := subprocess.run(command, input=text, capture_output=True, check=False)).returncode:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"configuration validation failed: {ran.stderr.decode()}")
        config: Config = yaml.safe_load(text)
        # RuntimeValidate, in pkg/machinery/config/types/v1alpha1/v1alpha1_validation.go
        kubelet = _tag_of(config["machine"]["kubelet"]["image"])
        if int(kubelet.split(".")[1]) not in _KUBERNETES[self._version.split(".")[1]]:
            found = f"version of Kubernetes {kubelet} is not supported with Talos {self._version}"
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"kubelet image is not valid: {found}")
        return config

    def _then(self, work: Callable[[], None] = lambda: None, *, powers_off: bool = False) -> bytes:
        """Answers first, as Talos does, and then works and restarts."""

        def later() -> None:
            time.sleep(0.5)
            self.stop()
            work()
            self._system.restart(powers_off=powers_off)

        threading.Thread(target=later, daemon=True).start()
        return wire.field(1, b"")

    def _not_in_maintenance_mode(self, _: bytes, context: Any) -> None:
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "API is not implemented in maintenance mode")

    def _first_config(self, message: bytes, context: Any) -> bytes:
        """internal/app/maintenance/server.go. A disk that isn't there shows only on the console, and later."""
        request = wire.read(message)
        if next(iter(request[4]), _REBOOT) not in (_REBOOT, _AUTO, _TRY):
            context.abort(grpc.StatusCode.UNIMPLEMENTED, "that mode is not supported in maintenance mode")
        install = self._validated(request[1][0], context)["machine"]["install"]

        def work() -> None:
            if not (installed := self._disk / "installed").exists():  # one that is there stays, whatever it is
                if install["disk"] not in DISKS or not _tag_of(install["image"]):
                    print(f"failed to install {install['image']} to {install['disk']}")
                    return
                installed.write_text(json.dumps(install))
            (self._disk / "config").write_bytes(request[1][0])

        return wire.field(1, b"") if request[5] else self._then(work)

    def _apply(self, message: bytes, context: Any) -> bytes:
        request = wire.read(message)
        new, old, mode = self._validated(request[1][0], context), self._config(), next(iter(request[4]), _REBOOT)
        fixed = {*new["machine"], *old["machine"]} - {*_AT_ONCE.split()}
        needs_reboot = any(new["machine"].get(key) != old["machine"].get(key) for key in fixed)
        if needs_reboot and mode in (_NO_REBOOT, _TRY):
            diff = f"-{old['machine']}\n+{new['machine']}"
            context.abort(
                grpc.StatusCode.INVALID_ARGUMENT,
                f"this config change can't be applied in immediate mode\ndiff:\n{diff}",
            )
        if not request[5]:
            (self._disk / "config").write_bytes(request[1][0])
            if mode == _REBOOT or (mode == _AUTO and needs_reboot):
                return self._then()
            if mode != _STAGED:
                threading.Timer(0.5, self._system.configure, [new]).start()
        return wire.field(1, b"")

    def _tell_version(self, *_: object) -> bytes:
        return wire.field(1, wire.field(2, wire.field(1, self._version)))

    def _read(self, message: bytes, context: Any) -> Iterator[bytes]:
        path = wire.read(message)[1][0].decode()
        try:
            return iter([wire.field(2, self._system.read(path))])
        except FileNotFoundError:
            context.abort(grpc.StatusCode.NOT_FOUND, f"stat {path}: no such file or directory")
            raise

    def _reboot(self, *_: object) -> bytes:
        return self._then()

    def _upgrade(self, message: bytes, context: Any) -> bytes:
        image = wire.read(message)[1][0].decode()
        if not re.match(r"(ghcr\.io/siderolabs|factory\.talos\.dev)/", image) or not _tag_of(image):
            context.abort(grpc.StatusCode.UNKNOWN, f'error validating installer image "{image}": not found')
        installed = self._disk / "installed"

        def work() -> None:
            installed.write_text(json.dumps({**json.loads(installed.read_text()), "image": image}))

        return self._then(work)

    def _reset(self, message: bytes, _: Any) -> bytes:
        """With no partition named, it erases the whole disk. Without `reboot`, it stays off."""
        request = wire.read(message)
        partitions = [wire.read(one) for one in request[3]]
        labels = {one[1][0].decode() for one in partitions if one[2]} if partitions else {"STATE", "EPHEMERAL", "BOOT"}

        def work() -> None:
            for label, file in (("STATE", "config"), ("BOOT", "installed")):
                if label in labels:
                    (self._disk / file).unlink()
            if "EPHEMERAL" in labels:
                (self._disk / "erase-var").touch()

        return self._then(work, powers_off=not request[2])


def _for_admins(call: Callable[[bytes, Any], Any]) -> Callable[[bytes, Any], Any]:
    """A role is a certificate's organisation (pkg/grpc/middleware/authz). TLS has checked that it is a client's."""

    def checked(message: bytes, context: Any) -> Any:
        client = x509.load_pem_x509_certificate(context.auth_context()["x509_pem_cert"][0])
        if "os:admin" not in (one.value for one in client.subject.get_attributes_for_oid(NameOID.ORGANIZATION_NAME)):
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "not authorized")
        return call(message, context)

    return checked
