"""What op-status does once its flags are parsed."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.snapshot import Gap, Snapshot
from kubectl_plugins.commands import options
from kubectl_plugins.commands.following import Clock, follow, print_report
from kubectl_plugins.commands.running import INTERRUPTED
from kubectl_plugins.engines.status import Operators, Search
from kubectl_plugins.plans.assessment import Detail
from kubectl_plugins.plans.causes import CONNECTION_LOST
from kubectl_plugins.plans.patience import Patience
from kubectl_plugins.plans.report import Report, State
from kubectl_plugins.plans.waiting import Wait
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines
from kubectl_plugins.terminal.progress import Canvas
from kubectl_plugins.terminal.reports import listing_lines, not_checked_lines, report_lines
from kubectl_plugins.terminal.text import takes_escapes, visible
from kubectl_plugins.versions import parse_version


def run_status(
    *,
    name: str | None,
    all_namespaces: bool,
    all_components: bool,
    wait: bool,
    version: str | None,
    watch: bool,
    timeout: float,
    grace: float,
    stable_for: float,
    dumps: Sequence[str],
    dump: str | None,
    engine: str | None,
    output: str | None,
    no_headers: bool,
) -> int:
    if version and not parse_version(version):
        raise click.UsageError(f'"{version}" is not a version like 1.2.3')
    clock, source, view = Clock(timeout), options.source(dumps), View(output, no_headers)
    search = Search(
        name=name or "",
        namespace="" if all_namespaces else source.namespace,
        fallback=source.namespace,
        engine=engine or "",
        detail=Detail.EVERYTHING if all_components else Detail.CHAIN,
        waiting=wait,
        version=version,
    )
    if isinstance(source, Cluster):
        if watch:
            return _watch(source, search, view, timeout)
        if wait:
            code = _wait(source, search, view, clock, Patience(grace, stable_for))
            if dump:
                _save(Path(dump), source, search)
            return code
        source = clock.bound(source)
    if dump:
        _save(Path(dump), source, search)
    if name:
        report = gather(source, lambda snapshot: search.one(snapshot, source.now()))
        view.show_one(report)
        return report.state.exit_code
    view.show_all(gather(source, lambda snapshot: search.all(snapshot, source.now())), search)
    return 0


@dataclass(frozen=True)
class View:
    output: str | None
    no_headers: bool

    def show_one(self, report: Report) -> None:
        if self.output in DOCUMENT_FORMATS:
            print_document(report.to_dict(), self.output)
        else:
            print_lines(self.lines_of_one(report))

    def lines_of_one(self, report: Report) -> list[str]:
        return _names([report]) if self.output == "name" else report_lines(report, sys.stdout, conditions=True)

    def lines_of_all(self, reports: Sequence[Report]) -> list[str]:
        if self.output == "name" or not reports:
            return _names(reports)
        return listing_lines(reports, wide=self.output == "wide", no_headers=self.no_headers)

    def show_all(self, found: Operators, search: Search) -> None:
        gaps = sorted({*found.not_checked, *(gap for report in found for gap in report.not_checked)})
        if self.output in DOCUMENT_FORMATS:
            listing = as_list(report.to_dict() for report in found)
            print_document(listing | {"notChecked": [gap.to_dict() for gap in found.not_checked]}, self.output)
        else:
            print_lines(self.lines_of_all(found))
        if not found:
            narration.note(f"No operators found in {search.scope}.")
        for line in not_checked_lines(gap for gap in gaps if found or gap.reason != Gap.NOT_SERVED):
            narration.note(line)


def _names(reports: Sequence[Report]) -> list[str]:
    return [visible(f"{report.name}.{report.namespace}") for report in reports]


def _save(path: Path, source: Source, search: Search) -> None:
    from kubectl_plugins.cluster.masking import save_dump

    def look(snapshot: Snapshot) -> Snapshot:
        # A report on each operator too, so that the dump answers for any NAME in it, and as a listing.
        listing = replace(search, name="").assess(snapshot, source.now())
        for each in (
            [search] if search.name else [replace(search, name=m.name, namespace=m.namespace) for m in listing.members]
        ):
            each.find(snapshot, source.now())
        return snapshot

    save_dump(path, gather(source, look), search.namespace, source.now())
    narration.note(f"Saved what was looked at to {path}.")


def _wait(cluster: Cluster, search: Search, view: View, clock: Clock, patience: Patience) -> int:
    narration.note(f"Waiting for {search.name or 'every operator'} in {search.scope}, context {cluster.context}")
    report, interrupted = follow(cluster, search, clock, patience)
    if search.name or view.output not in (*DOCUMENT_FORMATS, "name"):
        print_report(report, view.output)
    else:
        view.show_all(Operators(report.members, report.not_checked), search)
    if report.state is not State.READY:
        narration.note("To resume waiting:")
        narration.note(f"  {search.resume_command(cluster.origin)}")
    return INTERRUPTED if interrupted else report.state.exit_code


def _watch(cluster: Cluster, search: Search, view: View, timeout: float) -> int:
    canvas = Canvas(sys.stdout) if takes_escapes(sys.stdout) and view.output not in DOCUMENT_FORMATS else None
    shown: list[str] = []

    def show(report: Report) -> None:
        lost = [
            f"The connection is lost: {visible(f.evidence)}" for f in report.findings if f.code == CONNECTION_LOST.code
        ]
        lines = view.lines_of_one(report) if search.name else view.lines_of_all(report.members)
        if view.output in DOCUMENT_FORMATS:
            print_lines(["---"] if view.output == "yaml" else [])
            print_document(
                report.to_dict() if search.name else as_list(m.to_dict() for m in report.members), view.output
            )
        elif canvas:
            canvas.draw(lines if search.name else [*(lines or [f"No operators in {search.scope} yet."]), *lost])
        elif search.name:
            print_lines([*lines, ""] if lines != shown else [])
        else:  # as kubectl does, a row each time it changes
            before = {tuple(line.split()) for line in shown}
            print_lines(line for line in lines if tuple(line.split()) not in before)
            for line in lost:
                narration.warning(line)
        shown[:] = lines

    limited = click.get_current_context().get_parameter_source("timeout") is not click.core.ParameterSource.DEFAULT
    last = Wait(cluster, search, Patience(0, 0), on_progress=show, endless=True).run(
        timeout if limited else float("inf")
    )
    return last.state.exit_code if search.name else 0
