"""Which credential plugins the user's kuberc allows."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError, read_documents

_GROUP = "kubectl.config.k8s.io/"


class PluginPolicy(NamedTuple):
    source: str = ""
    allowed: tuple[str, ...] | None = None  # None allows all

    def allows(self, command: str) -> bool:
        import shutil

        if self.allowed is None or command in self.allowed:
            return True
        return bool(path := shutil.which(command)) and path in map(shutil.which, self.allowed)


def load_policy(explicit: str | os.PathLike[str] | None) -> PluginPolicy:
    """kubectl passes over a default file that it can't parse. We don't, since that may be meant to forbid."""
    setting = os.environ.get("KUBERC", "")
    if setting == "off" and explicit:
        raise Error("--kuberc and KUBERC=off contradict each other")
    path = Path(explicit or setting or Path.home() / ".kube" / "kuberc")
    if (
        setting == "off"
        or os.environ.get("KUBECTL_KUBERC", "").lower() == "false"
        or not (explicit or setting or path.exists())
    ):
        return PluginPolicy()
    documents = (Obj(document) for document in read_documents(path) if isinstance(document, dict))
    preference = next(
        (
            document
            for document in documents
            if document.kind == "Preference" and document.text("apiVersion").startswith(_GROUP)
        ),
        Obj(),
    )
    policy = preference.get("credentialPluginPolicy") or "AllowAll"
    entries = preference.get("credentialPluginAllowlist")
    names = tuple(
        plugin.text("command") or plugin.text("name") for plugin in preference.parts("credentialPluginAllowlist")
    )
    if policy not in ("AllowAll", "DenyAll", "Allowlist"):
        raise FileError(path, "its credentialPluginPolicy is not AllowAll, DenyAll or Allowlist")
    if (policy == "Allowlist") != (entries is not None) or (policy == "Allowlist" and not (names and all(names))):
        raise FileError(
            path, "the policy Allowlist, and no other, goes with a credentialPluginAllowlist that names commands"
        )
    return PluginPolicy(str(path), None if policy == "AllowAll" else names)
