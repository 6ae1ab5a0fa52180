"""The cluster that the operator will act on, and whether the user means it."""

from __future__ import annotations

from pathlib import Path

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.dev.records import read_record, write_record
from kubectl_plugins.dev.reload.sources import digest
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.support.errors import ApiError, Error


def identify(cluster: Cluster) -> str:
    """Tells clusters apart even where one address and one context name lead to each in turn, as with a tunnel."""
    try:
        uid = cluster.get(NAMESPACE, "kube-system").uid
    except ApiError as error:
        if error.status != 403:
            raise
        uid = ""
    entry = cluster.connection.cluster
    authority = Path(entry.text("certificate-authority"))
    trusted = authority.read_bytes() if authority.is_file() else entry.text("certificate-authority-data")
    return digest(uid) if uid else digest(cluster.connection.server, trusted)


def require_consent(cluster: Cluster, settings: Settings, records: Path, say: Narrator) -> None:
    # The address counts too: a cluster restored from a backup has the identity of the original.
    path = records / f"consent-{digest(cluster.connection.server)}.json"
    if settings.connection.get("context") or cluster.connection.in_cluster or read_record(path):
        return
    where = f"context {cluster.context} ({cluster.transport.address})"
    answer = say.ask(f"Run the code in {settings.root} against {where}, now and from now on?")
    if not answer:
        cause = "cancelled" if answer is False else f"{where} was not chosen for this project"
        fix = "Name the cluster with --context, or use --sandbox."
        raise Error(f"{cause}; nothing was started", fix=fix)
    write_record(path, {"project": str(settings.root), "context": cluster.context})
