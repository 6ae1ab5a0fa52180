"""op-dev --check from start to finish."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from kubectl_plugins.dev.check.batches import Batches
from kubectl_plugins.dev.check.cases import Case, Check, Procedure, Symptom
from kubectl_plugins.dev.check.confirming import MOST_AT_ONCE, confirmed, in_order_of_interest, seconds_to_confirm
from kubectl_plugins.dev.check.exploring import Exploration
from kubectl_plugins.dev.check.lab import Lab, OutOfTime
from kubectl_plugins.dev.check.options import CheckOptions
from kubectl_plugins.dev.check.result import CheckReport
from kubectl_plugins.dev.check.seeds import examples_of, seeds_of
from kubectl_plugins.dev.check.setup import Setup, project_to_check
from kubectl_plugins.dev.check.trial import lack_of
from kubectl_plugins.dev.check.upgrading import at_revision, check_upgrade
from kubectl_plugins.dev.claim import claimed
from kubectl_plugins.dev.projects.base import Project
from kubectl_plugins.dev.records import state_folder
from kubectl_plugins.dev.reload.sources import digest
from kubectl_plugins.dev.running import guarded_cleanup, refuse_other_clusters
from kubectl_plugins.dev.settings import SAMPLES, Narrator, Settings
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.support.durations import format_duration
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.signals import acknowledge_interrupt

_HEARTBEAT = 15.0
_SECONDS_TO_END = 5.0
_LEAST_EXPLORING = 0.4  # of the time, however many suspects there are


def check(settings: Settings, options: CheckOptions, say: Narrator) -> CheckReport:
    """After Ctrl-C or the timeout, it returns what it has found so far."""
    refuse_other_clusters(replace(settings, arguments=[*settings.arguments, *settings.command]))
    checks = (Check.UPGRADE,) if options.against else tuple(check for check in Check if check is not Check.UPGRADE)
    report = CheckReport(options.seed, checks, options.read_accepted(settings.root))
    run = _Run(replace(options, deadline=options.deadline - _SECONDS_TO_END), report, say)
    project = project_to_check(settings, options, say)
    say.note(f"Found {project.description}")
    with guarded_cleanup() as stack:
        try:
            run.run(stack, settings, project)
        except OutOfTime:
            say.note("Time has run out.")
        except KeyboardInterrupt:
            acknowledge_interrupt()
            report.is_interrupted = True
    report.seconds = time.monotonic() - run.started
    report.findings.sort(key=lambda finding: (finding.is_warning, list(Check).index(finding.check)))
    for symptom in (*report.findings, *report.unconfirmed):
        if symptom.case:
            report.commands[symptom.id] = str(options.command_to_replay(settings, symptom.case))
    return report


class _Run:
    def __init__(self, options: CheckOptions, report: CheckReport, say: Narrator) -> None:
        self.started = self._last_said = time.monotonic()
        self._options, self._report, self._say = options, report, say
        self._replayed = Case.decode(options.replay) if options.replay is not None else None
        self._doing = "starting the operator"

    def run(self, stack: contextlib.ExitStack, settings: Settings, project: Project) -> None:
        options, say, first = self._options, self._say, project
        claim = stack.enter_context(claimed(state_folder() / "dev" / digest(settings.root, None), settings.grace, say))
        if options.against:
            first = project_to_check(at_revision(settings, options.against, claim.scratch / "revision"), options, say)
            if settings.command and not settings.build:
                say.warning("both revisions run the same COMMAND. Unless that runs the source itself, add --build")
        setup = Setup(stack, claim, say, options, self._tick)
        lab = setup.lab
        setup.install(first)
        lab.start_alone()
        seeds = [self._replayed] if self._replayed else self._seeds(setup, first)

        def upgrade() -> None:
            lab.stop()
            self._announce("upgrading to the working tree")
            setup.install(project)

        if options.against:
            self._announce(f"letting {options.against} reconcile {_described(seeds)}")
            check_upgrade(lab, seeds, upgrade, self._report)
            return
        try:
            if self._replayed:
                self._replay(lab, self._replayed)
            else:
                self._search(lab, seeds, settings.root)
        finally:
            lacks = (lack_of(need, need.namespace, project.has_markers) for need in lab.ledger.needs)
            known = {finding.id for finding in self._report.findings}
            self._report.findings += {lack.id: lack for lack in lacks if lack.id not in known}.values()
            if not setup.has_roles:
                del self._report.cases[Check.RBAC]

    def _seeds(self, setup: Setup, project: Project) -> list[Case]:
        def skipped(why: str) -> None:
            self._say.warning(f"a sample is left out: {why}")

        lab, samples = setup.lab, project.settings.samples or project.root / SAMPLES
        if not (seeds := seeds_of(project.root, samples, self._options.files, lab.crds, lab.refusal_of, skipped)):
            raise Error(
                "there is no valid resource to start from", fix="Put one into config/samples, or name a file with -f."
            )
        return seeds

    def _replay(self, lab: Lab, case: Case) -> None:
        self._announce(f"replaying one case, with {_described([case])}")
        batches = Batches(lab)
        Exploration(batches, replace(self._report, cases=Counter(), coverage={}), self._say).begin(
            [case.doing(Procedure.CREATE, case.resource)]
        )
        (outcome,) = batches.run([case], careful=True)
        if outcome.refusal and not outcome.symptoms:
            raise Error(f"the server now refuses the resource of that case: {outcome.refusal}")
        self._report.cases.update(outcome.checked)
        self._report.findings += {symptom.id: symptom for symptom in outcome.symptoms}.values()

    def _search(self, lab: Lab, seeds: Sequence[Case], root: Path) -> None:
        """It explores for as long as leaves time to confirm what it has found, and then again with what is left."""
        batches, report = Batches(lab), self._report
        exploration = Exploration(batches, report, self._say, examples_of(root, {seed.resource.kind for seed in seeds}))
        decided: set[str] = set()

        def undecided() -> list[list[Symptom]]:
            return [found for name, found in exploration.suspects.items() if name not in (*report.accepted, *decided)]

        try:
            self._announce(f"seeing what is usual for {_described(seeds)}")
            exploration.begin(seeds)
            if not (exploration.has_reacted or exploration.suspects):
                raise Error("the operator wrote nothing for any sample", fix="It has to watch all namespaces.")
            least = _LEAST_EXPLORING * (self._options.deadline - time.monotonic())
            while exploration.cases_left or undecided():
                self._explore(exploration, batches, undecided, time.monotonic() + least)
                suspects, least = in_order_of_interest(undecided()), 0
                for start in range(0, len(suspects), MOST_AT_ONCE):
                    self._announce(f"confirming {counted(len(suspects) - start, 'suspect')}")
                    for name, finding in confirmed(batches, suspects[start : start + MOST_AT_ONCE]):
                        decided.add(name)
                        report.findings += [finding] if finding else []
        finally:
            for name, (suspect, *_) in exploration.suspects.items():
                if name not in decided:
                    (report.findings if name in report.accepted else report.unconfirmed).append(suspect)

    def _explore(
        self, exploration: Exploration, batches: Batches, undecided: Callable[[], list[list[Symptom]]], until: float
    ) -> None:
        """At least `until` then. With no suspect, it goes on to the end."""
        deadline = self._options.deadline
        self._announce(f"trying up to {counted(exploration.cases_left, 'case')}")
        while exploration.cases_left:
            suspects = [found[0] for found in undecided()]
            if suspects and time.monotonic() > max(until, deadline - seconds_to_confirm(batches, suspects)):
                return
            tried = f"{counted(exploration.cases_run, 'case')} tried and {exploration.cases_left} left"
            self._doing = f"{tried}, with {counted(len(suspects), 'suspect')}"
            exploration.run_batch()

    def _announce(self, doing: str) -> None:
        self._doing, self._last_said = doing, time.monotonic()
        self._say.action(doing)

    def _tick(self) -> None:
        if (now := time.monotonic()) - self._last_said >= _HEARTBEAT:
            self._last_said = now
            self._say.note(f"… {format_duration(now - self.started)}: {self._doing}")


def _described(seeds: Sequence[Case]) -> str:
    return listed((f"{seed.resource.kind} {seed.resource.name}" for seed in seeds), 4)
