"""A private, real control plane on loopback: etcd and kube-apiserver, with random credentials."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from kubectl_plugins.cluster.client import Cluster, connect
from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import write_private
from kubectl_plugins.support.signals import raise_if_interrupted

PACKAGES = ("etcd", "kubernetes-server", "kubernetes-client")
ADMIN_USER = "admin"
OPERATOR_USER = "op-dev:operator"  # as mighty as the admin, and told apart in the audit log
_START_SECONDS = 120.0


class MissingPrograms(Error):
    pass


def find_programs(
    folder: Path, names: Iterable[str] = ("etcd", "kube-apiserver"), on_fetch: Callable[[str], object] = lambda _: None
) -> dict[str, str]:
    """Each program's path: from KUBEBUILDER_ASSETS, PATH or `folder`, where conda-forge's are put if need be."""
    places = [os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH"), str(folder / "bin")]
    search_path = os.pathsep.join(filter(None, places))
    names = list(names)
    if missing := [name for name in names if not shutil.which(name, path=search_path)]:
        fetch_programs(folder, PACKAGES, missing, on_fetch)
    return {name: shutil.which(name, path=search_path) or name for name in names}


def fetch_programs(
    folder: Path, packages: Iterable[str], missing: Sequence[str], on_fetch: Callable[[str], object] = lambda _: None
) -> None:
    """Puts conda-forge's `packages` into `folder`, for the programs that are `missing`."""
    fix = "Put them on PATH, or name their folder in KUBEBUILDER_ASSETS"
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not installer:
        raise MissingPrograms(f"{' and '.join(missing)} not found", fix=f"{fix}, or install micromamba to fetch them.")
    on_fetch(installer)
    command = [installer, "create", "--yes", "--quiet", "--prefix", str(folder), "--override-channels"]
    done = subprocess.run(
        [*command, "--channel", "conda-forge", *packages],
        env=child_environment(),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise MissingPrograms(f"{installer} could not fetch {' and '.join(missing)}: {done.stderr[-500:]}", fix=fix)


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


class ControlPlane:
    """Runs for the length of a `with` block, and leaves nothing behind. It has no node, so no pod runs."""

    def __init__(
        self,
        programs: dict[str, str],
        *,
        context: str = "sandbox",
        flags: Sequence[str] = (),
        within: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.context = context
        self.token, self.operator_token = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._programs = programs
        self._flags = flags
        self._within = within
        self._environment = environment or child_environment()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> ControlPlane:
        self.folder = Path(tempfile.mkdtemp(prefix="kubectl-op-", dir=self._within))
        self.kubeconfig = self.folder / "kubeconfig"
        self.certificate = self.folder / "apiserver.crt"
        try:
            (self.port,) = free_ports(1)
            self._write_credentials()
            self._start_etcd()
            self.start_api_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self._processes)):
            self.stop(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def connect(self) -> Cluster:
        return connect(kubeconfig=self.kubeconfig)

    def stop(self, name: str) -> None:
        process = self._processes.pop(name)
        process.kill()  # its data is thrown away, and a graceful stop waits a minute for open watches
        process.wait()

    def _write_credentials(self) -> None:
        users = ((self.token, ADMIN_USER), (self.operator_token, OPERATOR_USER))
        write_private(
            self.folder / "tokens.csv", "".join(f"{key},{name},{name},system:masters\n" for key, name in users)
        )
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.context,
            "clusters": [{"name": self.context, "cluster": cluster}],
            "users": [{"name": self.context, "user": {"token": self.token}}],
            "contexts": [{"name": self.context, "context": {"cluster": self.context, "user": self.context}}],
        }
        write_private(self.kubeconfig, json.dumps(config, indent=2))

    def _start_etcd(self) -> None:
        # Sockets in our private folder: on a port, etcd would let any local user in.
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            "--listen-client-urls=unix://etcd:0",
            "--advertise-client-urls=unix://etcd:0",
            "--listen-peer-urls=unix://peer:0",
            "--initial-advertise-peer-urls=unix://peer:0",
            "--initial-cluster=default=unix://peer:0",
            "--unsafe-no-fsync",
        )

    def start_api_server(self) -> None:
        # The server makes this key for its own certificate before it needs one to sign tokens with.
        key = self.folder / "apiserver.key"
        self._spawn(
            "kube-apiserver",
            "--etcd-servers=unix://etcd:0",
            f"--cert-dir={self.folder}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.77.0.0/16",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount",
            *self._flags,
        )
        self._await_ready()

    def start_controllers(self, names: Iterable[str]) -> None:
        """Best once the CRDs are there, since the garbage collector looks for new kinds only twice a minute."""
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(names)}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        )

    def check_running(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise Error(f"{name} has stopped: {self._log_tail(name)}")

    def _spawn(self, name: str, *arguments: str) -> None:
        with open(self.folder / f"{name}.log", "ab") as log:
            # A session of its own, so that Ctrl-C reaches us first and we stop things in order.
            self._processes[name] = subprocess.Popen(
                [self._programs[name], *arguments],
                cwd=self.folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _await_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self.check_running()
            try:
                cluster = self.connect()
                if cluster.transport.send("GET", "/readyz", {}, None, 5.0).status == 200:
                    cluster.without_retries().request("GET", "/api/v1/namespaces/default")
                    return
            except Error:
                pass
            time.sleep(0.1)
            raise_if_interrupted()
        raise Error(f"kube-apiserver did not become ready: {self._log_tail('kube-apiserver')}")

    def _log_tail(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace").strip()[-600:]
