"""Some operators make their webhooks' certificate themselves, and wait until the kubelet has mounted its Secret."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import SECRET
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.manifests import ProjectManifests

_OF_A_KILLED_RUN = "op-dev-*/tmp/k8s-webhook-server/serving-certs"


class Mount(NamedTuple):
    secret: Obj
    path: str


def certificate_mount(manifests: ProjectManifests) -> Mount | None:
    """A Secret that the project ships empty, for its operator to fill."""
    empty = {
        secret.name: secret
        for secret in manifests.of_kind(SECRET)
        if not (secret.get("data") or secret.get("stringData"))
    }
    volumes = manifests.deployment.parts("spec.template.spec.volumes")
    secrets = {volume.text("name"): empty.get(volume.text("secret.secretName")) for volume in volumes}
    mounts = (
        Mount(secret, mount.text("mountPath"))
        for mount in manifests.container.parts("volumeMounts")
        if (secret := secrets.get(mount.text("name")))
    )
    return next((mount for mount in mounts if "cert" in f"{mount.path} {mount.secret.name}"), None)


@contextlib.contextmanager
def linked(mount: Mount, folder: Path) -> Iterator[None]:
    """Such an operator often names the path in its source. Under /tmp we can provide it, if nothing else is there."""
    link = Path(mount.path)
    if PurePosixPath(mount.path).parts[:2] == ("/", "tmp") and ".." not in link.parts:
        with contextlib.suppress(OSError):
            if link.is_symlink() and not link.exists() and link.readlink().match(_OF_A_KILLED_RUN):
                link.unlink()
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(folder)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            if link.readlink() == folder:
                link.unlink()
