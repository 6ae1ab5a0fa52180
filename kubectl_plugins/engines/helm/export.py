"""A release as a document for op-install -f. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.export import Export
from kubectl_plugins.engines.helm.api import EXPORTED_RELEASE, history, source_in, upgraded_from
from kubectl_plugins.engines.helm.record import read_whole
from kubectl_plugins.model.finding import Named
from kubectl_plugins.support.quoting import ShellCommand


def export_operators(snapshot: Snapshot, export: Export, releases: Sequence[Named], pinned: bool) -> None:
    for release in releases:
        name, namespace = release.name, release.namespace
        revision = upgraded_from(history(snapshot, namespace, name), name)
        if not (record := revision and read_whole(snapshot, namespace, name, revision).first):
            export.leave_out(release, f"the record of release {name} in {namespace} cannot be read")
            continue
        chart, version = record.text("chart.metadata.name"), record.text("chart.metadata.version")
        source = source_in(record.text("info.description")) or _earlier_source(snapshot, release, record)
        spec = {**(source or {"chart": chart, "repo": "URL"}), "version": version}
        flags = (f"--{flag}={spec[flag]}" for flag in ("repo", "version") if flag in spec)
        words = (spec["chart"], *flags, f"--release={name}", *(["--values=FILE"] if record.part("config") else []))
        command = ShellCommand("kubectl", "op-install", *words, "-n", namespace, "--create-namespace", "--wait")
        export.notes.append(f"To install release {name} by itself: {command}")
        if not source:
            export.values[f"The values of release {name} in {namespace}"] = record.part("config")
            export.leave_out(release, f"Helm has no record of where the chart of {name} in {namespace} came from")
            continue
        export.add_namespaces(snapshot, [namespace])
        head = {"apiVersion": EXPORTED_RELEASE.api_version, "kind": EXPORTED_RELEASE.name}
        metadata = {"name": name, "namespace": namespace}
        export.add(Obj(head, metadata=metadata, spec={**spec, "values": dict(record.part("config"))}))


def _earlier_source(snapshot: Snapshot, release: Named, record: Obj) -> dict[str, str]:
    """A rollback, or an upgrade by helm alone, records none. An edited copy of a chart has the same version."""
    stored = history(snapshot, release.namespace, release.name)
    records = [read_whole(snapshot, release.namespace, release.name, revision).first for revision in stored]
    same = (each for each in records if each.get("chart") == record.get("chart"))
    return next(filter(None, (source_in(each.text("info.description")) for each in same)), {})
