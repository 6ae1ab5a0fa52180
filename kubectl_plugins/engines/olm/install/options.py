"""What a user can ask of an install on OLM."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.names import check_namespace_name
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.install import InstallOptions
from kubectl_plugins.model.wording import flag_for
from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.quoting import ShellCommand
from kubectl_plugins.support.versions import parse_version


@dataclass(frozen=True, kw_only=True)
class OlmOptions(InstallOptions):
    channel: str | None = None
    catalog: str | None = None
    approval: str | None = None
    approve: bool = False
    approve_shared: bool = False
    approve_up_to: str | None = None
    make_namespace_manual: bool = False
    target_namespaces: Sequence[str] | None = None
    watch_all_namespaces: bool = False
    env: Mapping[str, str | None] | None = None  # a value of None removes the variable
    config: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        approval = (self.approval or "").lower()
        if approval not in ("", "automatic", "manual"):
            raise InvalidRequest(f'"{self.approval}" is not an approval', fix="Choose automatic or manual.")
        if self.version and approval == "automatic":
            raise InvalidRequest("--version pins and --approval automatic unpins", fix="Give one of them.")
        if self.watch_all_namespaces and self.target_namespaces is not None:
            raise InvalidRequest("--target-namespaces and --watch-all-namespaces contradict each other")
        self.refuse_empty("version", "channel", "catalog", "target_namespaces")
        if self.approve_up_to is not None:
            self._check_approver(self.approve_up_to)
        if isinstance(self.target_namespaces, str):
            raise InvalidRequest("target_namespaces takes a list of names, not one string")
        for name in self.target_namespaces or ():
            check_namespace_name(name)

    def _check_approver(self, version: str) -> None:
        if not parse_version(version):
            raise InvalidRequest(f'"{version}" is not a version like 1.2.3')
        allowed = ("package", "namespace", "explicit_namespace", "approve_up_to", "approve_shared")
        if others := [name for name, value in vars(self).items() if value not in (None, False) and name not in allowed]:
            raise InvalidRequest(f"--approve-up-to writes only approvals, so it doesn't go with {flag_for(others[0])}")


def install_command(snapshot: Snapshot, options: OlmOptions, *flags: str) -> ShellCommand:
    """The whole request again, with other `flags`."""
    kept = {
        "--catalog": options.catalog,
        "--channel": options.channel,
        "--version": options.version,
        "--approval": options.approval,
        "--target-namespaces": ",".join(options.target_namespaces or ()),
        "--config": options.config is not None and "FILE",  # we have its content, and not its name
    }
    words = [word for flag, value in kept.items() if value and flag not in flags for word in (flag, value)]
    for name, value in (options.env or {}).items():
        words += ["--env", f"{name}-" if value is None else f"{name}={value}"]
    switches = ("create_namespace", "watch_all_namespaces", "approve", "approve_shared", "make_namespace_manual")
    words += (flag_for(name) for name in switches if getattr(options, name))
    return snapshot.origin.plugin("op-install", options.package, *words, *flags, "--wait", namespace=options.namespace)
