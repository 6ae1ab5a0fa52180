"""--samples: applies the project's sample resources, and says what became of each."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.discovery import discover
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.retrying import attempts
from kubectl_plugins.cluster.writing import try_apply
from kubectl_plugins.dev.manifests import documents_in
from kubectl_plugins.dev.sandbox.starting import ensure_namespace
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.dev.writing import write_to_cluster, write_to_sandbox
from kubectl_plugins.health.resources.reconcile import Reading, assess_reconcile, printer_columns
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.writes import Apply
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError

_SECONDS_TO_RECONCILE = 15.0
_SECONDS_TO_RETRY = 3.0  # before an error counts


class Samples:
    def __init__(self, cluster: Cluster, settings: Settings, place: Path, namespace: str, say: Narrator) -> None:
        self._cluster, self._settings, self._namespace, self._say = cluster, settings, namespace, say
        self._place = place
        self._agreed: set[Ref] | None = None  # None allows any
        self._applied: dict[Ref, Obj] = {}

    def holds(self, path: Path) -> bool:
        return self._place in (path, *path.parents)

    def ask_first(self) -> None:
        """On a cluster. The question comes at the start, while nothing else reads the terminal."""
        samples = list(self._read())
        if not samples:
            self._say.warning(
                f"there are no samples in {os.path.relpath(self._place)}", "Name a file or a folder: --samples PATH"
            )
        if self._settings.sandbox:
            return
        for sample in samples:
            kind = discover(self._cluster, sample.text("apiVersion"), sample.kind)
            exists = kind and self._cluster.get(kind, sample.name, sample.namespace)
            where = f" in {sample.namespace}" if not kind or kind.namespaced else ""
            self._say.note(f"--samples will {'overwrite' if exists else 'create'} {sample.kind} {sample.name}{where}")
        if self._settings.yes:
            return
        question = f"Apply those to context {self._cluster.context}? They stay when op-dev exits."
        if samples and not (answer := self._say.ask(question)):
            raise Error(
                "cancelled" if answer is False else "there is no terminal to ask on",
                fix="Add --yes, or leave --samples out.",
            )
        self._agreed = set(map(Ref.to, samples))

    def apply(self) -> None:
        """Those that have changed, or were refused before."""
        try:
            samples = [sample for sample in self._read() if self._applied.get(Ref.to(sample)) != sample]
        except Error as error:
            self._say.failure(error.message, error.fix)
            return
        for sample in samples:
            try:
                self._apply(sample)
            except Error as error:
                self._say.failure(f"sample {sample.kind} {sample.name} was not applied: {error.message}", error.fix)

    def _apply(self, sample: Obj) -> None:
        if self._agreed is not None and Ref.to(sample) not in self._agreed:
            raise Error("you were not asked about it", fix="Start op-dev again.")
        if not (kind := discover(self._cluster, sample.text("apiVersion"), sample.kind)):
            raise Error(f"the cluster serves no {sample.kind} in {sample.text('apiVersion')}")
        if self._settings.sandbox:
            ensure_namespace(self._cluster, sample.namespace)
            write_to_sandbox(self._cluster, Apply(kind, sample))
        else:
            live = self._cluster.get(kind, sample.name, sample.namespace)
            write_to_cluster(
                self._cluster, Apply(kind, sample, live, live and try_apply(self._cluster, kind, sample)), self._say
            )
        self._applied[Ref.to(sample)] = sample
        threading.Thread(target=self._follow, args=(kind, sample), daemon=True).start()

    def _follow(self, kind: Kind, sample: Obj) -> None:
        title = f"sample {sample.kind} {sample.name}"
        if is_built_in(kind.group):
            self._say.success(f"{title} applied")
            return
        with contextlib.suppress(Error):  # the sandbox may have gone meanwhile
            crd = self._cluster.fetch(Query(CRD, name=kind.resource)).first
            columns = printer_columns(crd, kind.api_version.partition("/")[2])
            reading, started = Reading(expects_status=True, columns=columns), time.monotonic()
            for _ in attempts(self._cluster, _SECONDS_TO_RECONCILE, longest_pause=0.2):
                if self._applied[Ref.to(sample)] is not sample:
                    return
                live = self._cluster.without_retries().get(kind, sample.name, sample.namespace)
                verdict = assess_reconcile(live, reading)
                if verdict.state is State.READY:
                    self._say.success(f"{title} applied: {verdict.message}")
                    return
                if verdict.state in (State.STUCK, State.FAILED) and time.monotonic() > started + _SECONDS_TO_RETRY:
                    break
            evidence = verdict.finding.evidence if verdict.finding else ""
            if verdict.state is State.UNKNOWN and live.part("status"):
                self._say.note(f"? {title} applied: {verdict.message}")
            else:
                after = f"after {time.monotonic() - started:.0f}s"
                no_pods = "No Pod runs in the sandbox, so it cannot get past waiting for one." * self._settings.sandbox
                self._say.warning(f"{title} applied, and {after}: {verdict.message}", f"{evidence}\n{no_pods}".strip())

    def _read(self) -> Iterator[Obj]:
        for path in sample_files(self._place):
            for sample in samples_in(path):
                yield Obj(sample, metadata=sample.part("metadata") | {"namespace": sample.namespace or self._namespace})


def sample_files(folder: Path) -> list[Path]:
    if folder.is_file():
        return [folder]
    listing = folder / "kustomization.yaml"
    names = next(documents_in(listing), Obj()).texts("resources") if listing.is_file() else []
    every = (file for file in sorted(folder.glob("[!.]*")) if file.suffix in (".yaml", ".yml", ".json"))
    return [folder / name for name in names] or [file for file in every if file != listing]


def samples_in(path: Path) -> Iterator[Obj]:
    for sample in documents_in(path):
        if not (sample.text("apiVersion") and sample.kind and sample.name):
            raise FileError(path, "it has an object with no apiVersion, kind or name")
        yield Obj({key: value for key, value in sample.items() if value is not None})
