"""Starts a sandbox, and gives it what the operator would find beside itself once deployed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import CONFIG_MAP, NAMESPACE, SECRET
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.claim import ProjectLock
from kubectl_plugins.dev.manifests import ProjectManifests
from kubectl_plugins.dev.processes import MARK
from kubectl_plugins.dev.records import state_folder
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane, find_programs
from kubectl_plugins.dev.settings import Narrator
from kubectl_plugins.dev.writing import write_to_sandbox
from kubectl_plugins.model.writes import Apply, Create
from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.errors import ApiError, Error


@contextlib.contextmanager
def control_plane(
    claim: ProjectLock, say: Narrator, flags: Sequence[str], also: Sequence[str] = ()
) -> Iterator[ControlPlane]:
    """`also` names further programs that will be needed."""

    def announce(installer: str) -> None:
        say.action(f"fetching etcd and kube-apiserver from conda-forge with {Path(installer).name}, this once")

    programs = find_programs(state_folder() / "control-plane", ("etcd", "kube-apiserver", *also), announce)
    say.action("starting a sandbox: a private API server on which no pod will run")
    environment = {**child_environment(), MARK: claim.mark}
    with ControlPlane(programs, flags=flags, within=claim.scratch, environment=environment) as plane:
        yield plane


def ensure_namespace(cluster: Cluster, name: str) -> None:
    if not cluster.get(NAMESPACE, name):
        write_to_sandbox(cluster, Create(NAMESPACE, {"metadata": {"name": name}}))


def furnish(sandbox: Cluster, manifests: ProjectManifests) -> None:
    """The namespace, ConfigMaps and Secrets of the project's manifests.

    Those of its own namespace also go into the kubeconfig's, which it takes for its own when it is run from here.
    """
    home = manifests.deployed_namespace or sandbox.namespace
    ensure_namespace(sandbox, home)
    for kind in (CONFIG_MAP, SECRET):
        for manifest in manifests.of_kind(kind):
            is_its_own = manifest.namespace in ("", home, manifests.deployment.namespace)
            for place in {home, sandbox.namespace} if is_its_own else {manifest.namespace}:
                try:
                    ensure_namespace(sandbox, place)
                    metadata = manifest.part("metadata") | {"namespace": place}
                    write_to_sandbox(sandbox, Apply(kind, Obj(manifest, metadata=metadata)))
                except ApiError as error:
                    raise Error(f"the sandbox refuses {kind.name} {manifest.name}: {error.message}") from None
