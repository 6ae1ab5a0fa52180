"""Runs many cases in step, against the one operator, and finds out which of them makes it exit."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Sequence

from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.dev.check import crashes
from kubectl_plugins.dev.check.cases import Case, CaseOutcome, Check, Procedure
from kubectl_plugins.dev.check.lab import Exited, Lab
from kubectl_plugins.dev.check.procedures import CaseRun, Linger, Next, Steps, Usual
from kubectl_plugins.dev.check.trial import Trial

LINGERING = 6.5  # times the longest pause. By default that outlasts the minute after which kopf and Helm try again
SHORTEST_QUIET = 1.0
_QUICK_LOOP = 2.0
_GLANCE = 0.4
_AT_ONCE = 4


class Batches:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.usual: dict[str, Usual] = defaultdict(Usual)  # by kind
        self.quiet = SHORTEST_QUIET  # longer than this operator pauses in the middle of its work
        self._exits = False

    def run(self, cases: Sequence[Case], *, careful: bool = False) -> list[CaseOutcome]:
        """A restart would disturb the cases that want none, so those go first."""
        outcomes: dict[int, CaseOutcome] = {}
        for restarts in (False, True):
            group = {number: case for number, case in enumerate(cases) if case.procedure.restarts == restarts}
            if self._exits and len(group) > 1 and not careful:
                outcomes |= self._screen(group)
            outcomes |= self._isolating({key: case for key, case in group.items() if key not in outcomes}, careful)
        return [outcomes[number] for number in range(len(cases))]

    def _isolating(self, cases: dict[int, Case], careful: bool) -> dict[int, CaseOutcome]:
        if not cases:
            return {}
        try:
            return dict(zip(cases, self._in_step(list(cases.values()), careful), strict=True))
        except Exited as ended:
            if len(cases) == 1:
                return {number: self._exit(ended, *_ways_into(case)) for number, case in cases.items()}
            likeliest = self.lab.last_mentioned()
        finally:
            self.lab.clear()
        outcomes = {} if self._exits else self._screen(cases)
        self._exits = True
        rest = [(number, case) for number, case in cases.items() if number not in outcomes]
        if outcomes:
            parts = [rest]
        elif first := [(number, case) for number, case in rest if case is likeliest][:1]:
            parts = [first, [entry for entry in rest if entry not in first]]
        else:
            parts = [rest[::2], rest[1::2]]
        for part in parts:
            outcomes |= self._isolating(dict(part), careful)
        return outcomes

    def _screen(self, cases: dict[int, Case]) -> dict[int, CaseOutcome]:
        """Creates their resources one by one. It gives the outcomes of those that make the operator exit."""
        outcomes = {}
        for number, case in cases.items():
            if case.procedure is Procedure.CREATE:
                try:
                    if not Trial(self.lab, case, case.resource).refusal:
                        self.lab.settle(_GLANCE, _GLANCE)
                except Exited as ended:
                    outcomes[number] = self._exit(ended, case)
                    self.lab.clear()
        self.lab.clear()
        return outcomes

    def _exit(self, ended: Exited, *cases: Case) -> CaseOutcome:
        self._exits, root = True, str(self.lab.operator.project.root)
        return CaseOutcome(
            [crashes.of_exit(ended.status, self.lab.output, root, case) for case in cases], {Check.CRASH}
        )

    def _in_step(self, cases: Sequence[Case], careful: bool) -> list[CaseOutcome]:
        lab = self.lab
        quiet, loop_seconds = (
            (max(lab.longest_pause, self.quiet), lab.longest_pause) if careful else (self.quiet, _QUICK_LOOP)
        )
        runs = [CaseRun(lab, case, self.usual[case.resource.kind], loop_seconds, careful=careful) for case in cases]
        active: list[Steps] = [run.steps() for run in runs]
        lingering: dict[Steps, Linger] = {}
        while active:
            asked = dict(
                zip(active, in_parallel(lambda steps: next(steps, None), active, at_once=_AT_ONCE), strict=True)
            )
            lingering |= {steps: wish for steps, wish in asked.items() if isinstance(wish, Linger)}
            active = [steps for steps, wish in asked.items() if isinstance(wish, Next)]
            if {Next.RESTART, Next.KILL} & set(asked.values()):
                lab.stop(kill=Next.KILL in asked.values())
                lab.faults.clear()
                lab.start()
            if active:
                lab.settle(quiet, loop_seconds)
                quiet = self.quiet  # what is late from here on has its chance in the lingering
            elif lingering:
                self._linger(list(lingering.values()))
                active, lingering = list(lingering), {}
        return [run.outcome for run in runs]

    def _linger(self, waiting: list[Linger]) -> None:
        lab = self.lab
        started = looked = time.monotonic()
        usually = LINGERING * lab.longest_pause
        while any(time.monotonic() - started < max(usually, linger.at_least) for linger in waiting):
            lab.pause()
            last_change = max(activity.last_change for activity in lab.ledger.activities.values())
            if looked < last_change and time.monotonic() - looked > self.quiet:
                looked, waiting = time.monotonic(), [linger for linger in waiting if not linger.has_gone()]
        lab.settle(self.quiet, _QUICK_LOOP)


def _ways_into(case: Case) -> list[Case]:
    """An exit doesn't say which of two edits was to blame."""
    if case.procedure is not Procedure.BOTH_WAYS or not case.edited:
        return [case]
    return [
        case.doing(Procedure.EDIT, case.resource, case.edited),
        case.doing(Procedure.EDIT, case.edited, case.resource),
    ]
