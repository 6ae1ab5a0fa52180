"""Keeps the cluster's CRDs like the project's, or says that they aren't. It never deletes one."""

from __future__ import annotations

import time
from collections.abc import Mapping

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import crd_differs, spec_fields
from kubectl_plugins.cluster.discovery import discover
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.dev.settings import Narrator
from kubectl_plugins.support.errors import ApiError, Error
from kubectl_plugins.support.signals import raise_if_interrupted

_ESTABLISH_SECONDS = 30.0


class CrdKeeper:
    def __init__(self, cluster: Cluster, say: Narrator, *, apply: bool) -> None:
        self._cluster = cluster
        self._say = say
        self._apply = apply
        self._settled: dict[str, Obj] = {}

    def update(self, crds: Mapping[str, Obj]) -> None:
        for name, wanted in crds.items():
            if self._settled.get(name) != wanted:
                try:
                    self._settle(wanted)
                except ApiError as error:
                    if self._apply:
                        raise Error(f"CRD {name} could not be applied: {error.message}", fix=error.fix) from None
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
        writer = Writer(self._cluster)
        if live:
            writer.patch(CRD, live, {"spec": spec_fields(wanted, "names", "scope", "versions")})
        else:
            metadata = {"name": wanted.name, "labels": wanted.labels, "annotations": wanted.annotations}
            writer.create(CRD, {"metadata": metadata, "spec": wanted["spec"]})
        self._await_established(wanted.name)
        self._say.success(f"CRD {wanted.name} {'updated' if live else 'installed'}")

    def _await_established(self, name: str) -> None:
        deadline = time.monotonic() + _ESTABLISH_SECONDS
        while not self._is_served(live := self._cluster.get(CRD, name)):
            refusal = live.condition("NamesAccepted", "False").text("message")
            if refusal or time.monotonic() > deadline:
                raise Error(f"CRD {name} is not served: {refusal or 'the server did not establish it in time'}")
            time.sleep(0.05)
            raise_if_interrupted()

    def _is_served(self, crd: Obj) -> bool:
        """Discovery, which an operator asks first, lags a moment behind the condition."""
        group, kind = crd.text("spec.group"), crd.text("spec.names.kind")
        versions = (version.text("name") for version in crd.parts("spec.versions") if version.get("served"))
        established = bool(crd.condition("Established", "True"))
        return established and all(discover(self._cluster, f"{group}/{version}", kind) for version in versions)
