"""Dumps: a cluster as files, to judge later or elsewhere."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kubectl_plugins.cluster.dumps import Dump
from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Detail
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.operand import Resources
from kubectl_plugins.model.report import Report

if TYPE_CHECKING:
    from kubectl_plugins.cluster.dumping import Extras

QUESTION = {"name": str, "engine": str, "version": str, "all_components": bool, "nodes": bool}  # what a dump remembers


def load_dump(
    *paths: str | os.PathLike[str], namespace: str | None = None, on_skip: Callable[[str], object] = lambda why: None
) -> Dump:
    """Files, folders or archives, which the functions that only read take in place of a cluster.

    `on_skip` is told about each of their files that is no text, or that redaction has broken.
    """
    dump = Dump([os.fspath(path) for path in paths], on_skip=on_skip)
    dump.namespace = namespace or dump.namespace
    return dump


def save_dump(
    cluster: Source,
    path: str | os.PathLike[str],
    name: str | None = None,
    *,
    probe: bool = True,
    with_logs: bool = False,
    **scope: Any,
) -> None:
    """Saves what `status` reads about `name`, or about every operator, with private values masked.

    It takes the keywords of `status`. `with_logs` adds the logs, and the specs of the resources in trouble.
    """
    from kubectl_plugins.actions.status.search import Search
    from kubectl_plugins.actions.status.subject import subject_of
    from kubectl_plugins.cluster.client import probing
    from kubectl_plugins.cluster.dumping import dump_of, write_dump

    search, now = subject_of(cluster, name, **scope), cluster.now

    def read(snapshot: Snapshot) -> tuple[Snapshot, list[Report]]:
        if not isinstance(search, Search):
            return snapshot, [search.assess(snapshot, now())]
        # A report on each operator too, so that the dump answers for any NAME in it, and as a listing.
        listed = replace(search, name="", version=None, detail=Detail.TROUBLE).find(snapshot, now())
        ones = [search] if name else [replace(search, name=each.name, namespace=each.namespace) for each in listed]
        nearby = Report("", "", "", "", State.READY, resources=Resources(tuple(listed.nearby)))
        return snapshot, [nearby, *(report for one in ones for report in one.find(snapshot, now()))]

    snapshot, reports = gather(probing(cluster, probe), read)
    question = {key: value for key, value in {"name": name, **scope}.items() if value and key in QUESTION}
    extras = _extras(snapshot, reports) if with_logs else None
    write_dump(Path(path), dump_of(snapshot, search.namespace, now(), question, extras))


def _extras(snapshot: Snapshot, reports: Sequence[Report]) -> Extras:
    from kubectl_plugins.cluster.dumping import Extras

    operands = (each for report in reports if report.resources for each in report.resources.items)
    troubled = [each for each in operands if each.state is not State.READY]
    findings = [
        *(one for each in reports for one in each.findings),
        *(one for each in troubled for one in each.findings),
    ]
    shown = "\n".join(f"{finding.message}\n{finding.evidence}\n{finding.advice}" for finding in findings)
    steps = (step for report in reports for step in report.components if step.state is not State.READY)
    refs = {*(each.object for each in troubled), *(each.object for each in findings), *(each.object for each in steps)}
    # A resource on the way from a symptom to its root is named only in the sentence.
    everything = (item for query, listing in snapshot.asked.items() if not query.probe for item in listing)
    named = (item for item in everything if f"{item.kind} {item.name}" in shown)
    return Extras(shown or " ", {(each.kind, each.namespace, each.name) for each in (*refs, *map(Ref.to, named))})
