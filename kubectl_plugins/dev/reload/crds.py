"""Keeps the cluster's CRDs like the project's, or says that they aren't. It never deletes one."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import crd_differs, spec_fields
from kubectl_plugins.cluster.discovery import discover
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.retrying import attempts
from kubectl_plugins.dev.settings import Narrator
from kubectl_plugins.dev.writing import write_to_cluster, write_to_sandbox
from kubectl_plugins.model.writes import Create, Patch
from kubectl_plugins.support.errors import ApiError, Error

_ESTABLISH_SECONDS = 30.0


class CrdRefused(Error):
    def __init__(self, name: str, error: ApiError) -> None:
        super().__init__(f"CRD {name} could not be applied: {error.message}", fix=error.fix)
        self.name = name


class CrdKeeper:
    def __init__(self, cluster: Cluster, say: Narrator, *, apply: bool, is_sandbox: bool) -> None:
        self._cluster = cluster
        self._say = say
        self._apply = apply
        self._write = partial(write_to_sandbox, cluster) if is_sandbox else partial(write_to_cluster, cluster, say=say)
        self._settled: dict[str, Obj] = {}

    def update(self, crds: Mapping[str, Obj]) -> None:
        for name, wanted in crds.items():
            if self._settled.get(name) != wanted:
                try:
                    self._settle(wanted)
                except ApiError as error:
                    if self._apply:
                        raise CrdRefused(name, error) from None
                    self._say.warning(f"not checked: whether CRD {name} is like the cluster's ({error.reason})")
                self._settled[name] = wanted

    def _settle(self, wanted: Obj) -> None:
        if (version := wanted.text("apiVersion")) != CRD.api_version:
            self._say.warning(f"CRD {wanted.name} is left out: it is {version}", f"Convert it to {CRD.api_version}.")
            return
        live = self._cluster.get(CRD, wanted.name)
        if live and not crd_differs(wanted, live):
            return
        if not self._apply:
            state = "differs from the one" if live else "is not installed"
            message = f"CRD {wanted.name} {state} in context {self._cluster.context}"
            self._say.warning(message, "Add --apply-crds to apply the project's.")
            return
        if live:
            self._write(Patch(CRD, live, {"spec": spec_fields(wanted, "names", "scope", "versions")}))
        else:
            metadata = {"name": wanted.name, "labels": wanted.labels, "annotations": wanted.annotations}
            self._write(Create(CRD, {"metadata": metadata, "spec": wanted["spec"]}))
        self._await_established(wanted.name)
        self._say.success(f"CRD {wanted.name} {'updated' if live else 'installed'}")

    def _await_established(self, name: str) -> None:
        refusal = ""
        for _ in attempts(self._cluster, _ESTABLISH_SECONDS, longest_pause=0.1):
            if self._is_served(live := self._cluster.get(CRD, name)):
                return
            if refusal := live.condition("NamesAccepted", "False").text("message"):
                break
        raise Error(f"CRD {name} is not served: {refusal or 'the server did not establish it in time'}")

    def _is_served(self, crd: Obj) -> bool:
        """Discovery, which an operator asks first, lags a moment behind the condition."""
        group, kind = crd.text("spec.group"), crd.text("spec.names.kind")
        versions = (version.text("name") for version in crd.parts("spec.versions") if version.get("served"))
        established = bool(crd.condition("Established", "True"))
        return established and all(discover(self._cluster, f"{group}/{version}", kind) for version in versions)
