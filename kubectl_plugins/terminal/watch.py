"""What op-status --watch prints."""

from __future__ import annotations

import sys

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.model.codes import CONNECTION_LOST
from kubectl_plugins.model.report import Report, members_in
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines
from kubectl_plugins.terminal.progress import Canvas
from kubectl_plugins.terminal.status import StatusView
from kubectl_plugins.terminal.text import takes_escapes, visible


class WatchView:
    """Redraws on a terminal. Elsewhere it adds what has changed, as `kubectl get --watch` does."""

    def __init__(self, view: StatusView, search: Search) -> None:
        self._view = view
        self._search = search
        redraws = takes_escapes(sys.stdout) and view.output not in DOCUMENT_FORMATS
        self._canvas = Canvas(sys.stdout) if redraws else None
        self._shown: list[str] = []

    def show(self, report: Report) -> None:
        view, search, members = self._view, self._search, members_in(report)
        lost = [
            f"The connection is lost: {visible(finding.evidence)}"
            for finding in report.findings
            if finding.code == CONNECTION_LOST.code
        ]
        lines = view.lines_of_one(report) if search.name else view.lines_of_all(members, keeps_columns=not self._canvas)
        if view.output in DOCUMENT_FORMATS:
            print_lines(["---"] if view.output == "yaml" else [])
            print_document(
                report.to_dict() if search.name else as_list(member.to_dict() for member in members), view.output
            )
        elif self._canvas:
            self._canvas.draw(lines if search.name else [*(lines or [f"No operators in {search.scope} yet."]), *lost])
        elif search.name:
            print_lines([*lines, ""] if lines != self._shown else [])
        else:
            before = {tuple(line.split()) for line in self._shown}
            print_lines(line for line in lines if tuple(line.split()) not in before)
            for line in lost:
                narration.warning(line)
        self._shown = lines
