"""What a command says as it works: its context first, then each write, its questions and its progress."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.observer import Observer
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Outcome, Wait
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.writing import DryRun, Write
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import VOLUMES_KEPT, Refused
from kubectl_plugins.model.consent import Finalizers
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.support.errors import Error, Explained
from kubectl_plugins.support.signals import acknowledge_interrupt
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines
from kubectl_plugins.terminal.progress import Progress
from kubectl_plugins.terminal.reports import finding_lines, finding_title, headline
from kubectl_plugins.terminal.text import visible
from kubectl_plugins.terminal.ticker import giving_way, ticking

if TYPE_CHECKING:
    from kubectl_plugins.cluster.backups import Backup

_MOST_WRITES_NAMED, _WRITES_TO_A_LINE = 10, 500


class Console(Observer):
    progress_stays = True  # on the screen, once the wait is over

    def __init__(self, cluster: Cluster, output: str | None, *, dry_run: DryRun = "none", yes: bool = False) -> None:
        self.origin = cluster.origin
        self.output = output
        self.asks_first = not yes
        self._dry_run = dry_run
        self._progress: Progress | None = None
        self._restore_commands: set[str] = set()
        self._writes: Counter[object] = Counter()

    def announce(self, doing: str) -> None:
        mode = "" if self._dry_run == "none" else f" ({self._dry_run} dry run)"
        narration.note(f"{doing}, context {self.origin.context}{mode}")

    def confirm(self, question: str, *, required: bool = True) -> None:
        if required or narration.can_ask():
            narration.confirm(question, yes=not self.asks_first)

    def offer(self, question: str) -> bool:
        if self.asks_first and not narration.can_ask():
            narration.note("They were left, because there is no terminal to ask on. Add --yes to delete them.")
            return False
        return not self.asks_first or narration.ask(question)

    def choose_finalizers(self, finding: Finding) -> Finalizers | None:
        if not (self.asks_first and narration.can_ask()):
            return None
        narration.lines([finding_title(finding, sys.stderr)])
        narration.note("  skip: delete only the Kubernetes objects, and keep what they stand for")
        narration.note("  run:  let the operator clean up")
        answer = narration.answer_to("What about the finalizers? [skip/run/cancel]")
        return "skip" if answer == "skip" else "run" if answer == "run" else None

    def saved(self, backup: Backup) -> None:
        command = backup.restore_command(self.origin)
        if command in self._restore_commands:
            narration.success("The backup was brought up to date")
        elif release := backup.release:
            name = release.labels.get("name")
            self._say_done(f"Release {name} saved, with its values. To bring it back once it is gone, before its data:")
            self._say_plainly(f"  {command}")
        else:
            if backup.operator_path:
                self._say_done("The operator is saved. To bring it back at this version, before its data:")
                self._say_plainly(f"  {self.origin.plugin('op-install', '-f', str(backup.operator_path), '--wait')}")
            self._say_done(f"{counted(backup.objects, 'object')} saved. To restore:")
            self._say_plainly(f"  {command}")
            for unpin in backup.afterwards:
                self._say_plainly(f"The operator comes back pinned. To have it upgrade by itself again: {unpin}")
        self._restore_commands.add(command)

    def rolling_back(self, failed: Report) -> None:
        narration.note(f"Rolling back, since {headline(failed)}")

    def not_saved(self, why: Error) -> None:
        narration.warning(f"it goes ahead with no backup: {why.message}")

    def wrote(self, write: Write) -> None:
        """Of thousands of writes that are alike, it names the first few, and then counts."""
        self._writes[write.kind, write.verb] += 1
        count, say = self._writes[write.kind, write.verb], self._say_done
        if count <= _MOST_WRITES_NAMED:
            say(str(write))
        elif count == _MOST_WRITES_NAMED + 1:
            say(f"more {write.kind.plural} {write.verb}, which are not named one by one")
        elif count % _WRITES_TO_A_LINE == 0:
            say(f"{count} {write.kind.plural} {write.verb} so far")

    def _say_done(self, message: str) -> None:
        (self._progress.say if self._progress else narration.success)(message)

    def _say_plainly(self, message: str) -> None:
        if self._progress:
            self._progress.say(message, narration.note)
        else:
            narration.note(message)

    def follow(self, wait: Wait, timeout: Timeout) -> Outcome:
        """After an interrupt, the last report is still worth printing."""
        said = wait.awaited.warnings if isinstance(wait.awaited, Change) else ()
        with (
            giving_way(),
            Progress(
                timeout.seconds, started=timeout.started, clock=wait.clock, already_said=said, stays=self.progress_stays
            ) as self._progress,
        ):
            try:
                return wait.outcome(wait.run(timeout.left, self._progress.update))
            except KeyboardInterrupt:
                if wait.latest is None:
                    raise
                acknowledge_interrupt()
            finally:
                self._progress = None
        narration.note("Interrupted.")
        return wait.interrupted()

    def print_findings(self, findings: Iterable[Finding]) -> None:
        narration.lines(line for finding in findings for line in finding_lines(finding, sys.stderr))

    def print_warnings(self, warnings: Iterable[Finding]) -> None:
        """A line for each. Only this command knows which volumes it has kept, so that one has its fix too."""
        for warning in warnings:
            is_whole = warning.code == VOLUMES_KEPT.code
            narration.lines(finding_lines(warning, sys.stderr) if is_whole else [finding_title(warning, sys.stderr)])

    @contextmanager
    def explaining_failure(self, executor: Executor) -> Iterator[None]:
        """Prints a refusal, which ends the command. Before any other error, it says what had been written."""
        try:
            with ticking():
                yield
        except Refused as refusal:
            self._print_refusal(refusal)
            raise Explained from refusal
        except (Error, KeyboardInterrupt):
            executor.stop()
            if executor.changed:
                narration.note(f"{self.describe_unfinished(executor.writes)} Run the same command again to finish.")
            raise

    def describe_unfinished(self, writes: Sequence[Write]) -> str:
        return f"Left in the cluster: {listed(dict.fromkeys(write.title for write in writes))}."

    def print_change(self, change: Change) -> None:
        self.print_warnings(change.warnings)
        if change.dry_run:
            self._print_dry_run(change)

    def _print_refusal(self, refusal: Refused) -> None:
        self.print_findings(refusal.findings)
        if refusal.report and not refusal.report.changed:
            narration.note("Nothing was written.")
        if refusal.report and self.output in DOCUMENT_FORMATS:
            print_document(refusal.report.to_dict(), self.output)
        elif self.output == "junit":
            from kubectl_plugins.terminal.junit import case_of, case_of_finding, print_junit

            reasons = (case_of_finding(self.origin.context, finding) for finding in refusal.findings)
            print_junit([case_of(refusal.report)] if refusal.report else reasons)

    def _print_dry_run(self, change: Change) -> None:
        if self.output in DOCUMENT_FORMATS:
            print_document(as_list(write.result for write in change.writes), self.output)
        else:
            lines = [visible(f"{write} ({self._dry_run} dry run)") for write in change.writes]
            print_lines(lines or ["Nothing would change."])
