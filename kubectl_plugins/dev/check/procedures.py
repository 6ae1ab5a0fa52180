"""The checks. Each is a generator, which yields whenever it has to wait, so that many can share one operator."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import JOB, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.check.cases import Case, CaseOutcome, Check, Procedure, Symptom
from kubectl_plugins.dev.check.comparing import (
    ChildDifference,
    Children,
    Masks,
    comparable,
    differences,
    masks_between,
    without_notes,
)
from kubectl_plugins.dev.check.gate import InjectedFault
from kubectl_plugins.dev.check.lab import Lab
from kubectl_plugins.dev.check.trial import Trial
from kubectl_plugins.model.wording import listed
from kubectl_plugins.upgrades.fields import changed_fields

_SECONDS_TO_RETRY = 70.0  # kopf waits for a minute
# No Pod runs, so these may be the sandbox's doing.
_NEEDS_A_POD = re.compile("(?i)dial |connect|no such host|unreachable|exec|timeout|timed out|lookup|not have a host")


class Next(Enum):
    SETTLE = "the operator settles"
    RESTART = "it is stopped, is started again, and settles"
    KILL = "the same, with no warning"


class Linger(NamedTuple):
    """A last chance for what may be only late. It ends early once the symptom has gone."""

    has_gone: Callable[[], bool]
    at_least: float = 0.0  # seconds, however short the longest pause is taken to be


Steps = Iterator[Next | Linger]


@dataclass
class Usual:
    """What clean runs of a kind's samples have shown."""

    masks: Masks = field(default_factory=Masks)
    errors: set[str] = field(default_factory=set)
    states: dict[str, Children] = field(default_factory=dict)  # by the sample's name
    of_companions: dict[str, set[str]] = field(default_factory=dict)  # the children that they have without it


class CaseRun:
    """One case. A `careful` run gives the operator a long while to put things right."""

    def __init__(self, lab: Lab, case: Case, usual: Usual, loop_seconds: float, *, careful: bool) -> None:
        self.outcome = CaseOutcome()
        self._lab, self._case, self._usual = lab, case, usual
        self._loop_seconds, self._careful = loop_seconds, careful

    def steps(self) -> Steps:
        return {
            Procedure.CREATE: self._create,
            Procedure.EDIT: self._edit,
            Procedure.BOTH_WAYS: self._both_ways,
            Procedure.RESTART: self._restart,
            Procedure.RESTORE: self._restore,
            Procedure.FAIL: self._fault,
            Procedure.KILL: self._fault,
        }[self._case.procedure]()

    def _create(self) -> Steps:
        trial = self._start(self._case.resource)
        yield Next.SETTLE
        if not self._is_well(trial):
            return
        self.outcome.is_held_up = bool(trial.errors() - self._usual.errors)
        self._compare_with_sample(trial)
        trial.delete()
        yield Next.SETTLE
        yield from self._linger(lambda: not (trial.live() or self._leftovers(trial)))
        if self._is_well(trial, self._case) and not trial.refusal:
            self.outcome.checked.add(Check.CLEANUP)
            self.outcome.symptoms += _after_deletion(trial, self._leftovers(trial), self._case)

    def _compare_with_sample(self, trial: Trial) -> None:
        if (of_sample := self._usual.states.get(trial.resource.name)) is not None:
            changes = differences(of_sample, trial.state(), self._usual.masks, everything=True)
            self.outcome.changes_children = bool(changes)
            self.outcome.new_kinds = {change.kind for change in changes if change.what == "is left behind"}

    def _leftovers(self, trial: Trial) -> list[Obj]:
        """Claims are kept on purpose, and its companions are still there."""
        companions = self._usual.of_companions.get(trial.resource.name, set())
        children = (child for child in trial.children() if child.kind != VOLUME_CLAIM.name)
        return [child for child in children if companions.isdisjoint(comparable([child], trial.namespace))]

    def _both_ways(self) -> Steps:
        """Each of two resources is edited into the other, and compared with how that one began."""
        case = self._case
        assert case.edited
        sample, variant = self._start(case.resource), self._start(case.edited)
        yield Next.SETTLE
        if not (self._is_well(variant) and self._is_well(sample)):
            return
        starts = [_Start.of(variant), _Start.of(sample)]
        edits = [
            case.doing(Procedure.EDIT, case.resource, case.edited),
            case.doing(Procedure.EDIT, case.edited, case.resource),
        ]
        sample.edit(case.edited)
        variant.edit(case.resource)
        yield Next.SETTLE
        for trial, fresh, edit in zip((sample, variant), starts, edits, strict=True):
            if self._is_well(trial, edit) and not trial.refusal:
                self._compare_edit(trial, fresh, self._usual.masks, edit)

    def _edit(self) -> Steps:
        case = self._case
        assert case.edited
        trial, fresh, twin = map(self._start, (case.resource, case.edited, case.edited))
        yield Next.SETTLE
        if not (self._is_well(trial) and self._is_well(fresh)):
            return
        trial.edit(case.edited)
        yield Next.SETTLE
        if self._is_well(trial, case) and not trial.refusal:
            yield from self._linger(lambda: not differences(fresh.state(), trial.state(), self._masks(fresh, twin)))
            self._compare_edit(trial, _Start.of(fresh), self._masks(fresh, twin), case)

    def _compare_edit(self, trial: Trial, fresh: _Start, masks: Masks, case: Case) -> None:
        """An edit that was refused is no bug, and neither is a resource that the operator wouldn't take afresh."""
        errors = trial.errors()
        if (errors | fresh.errors) - self._usual.errors or not fresh.state or trial.spec() != fresh.spec:
            return
        self.outcome.checked.add(Check.EDIT)
        if found := without_notes(differences(fresh.state, trial.state(), masks), case):
            if found[0].cannot_be_updated:
                doubt = "Kubernetes cannot update that in place, so this may be on purpose."
            else:  # its errors are no excuse, if it got as far as writing to that child
                doubt = "" if found[0].child in trial.activity.written else _doubt_from(errors)
            self._differs(Check.EDIT, "after the edit", "a resource that is created that way", found, case, doubt)

    def _restart(self) -> Steps:
        trial = self._start(self._case.resource)
        yield Next.SETTLE
        if not self._is_well(trial):
            return
        self.outcome.points = list(trial.activity.points) if trial.activity.created else []
        self._compare_with_sample(trial)
        before = trial.children()
        trial.begin_step()
        yield Next.RESTART
        if self._is_well(trial, self._case):
            self.outcome.checked.add(Check.RESTART)
            if found := rewritten(before, trial):
                self._differs(Check.RESTART, "after a restart of the operator", "before it", found, self._case)

    def _restore(self) -> Steps:
        trial = self._start(self._case.resource)
        yield Next.SETTLE
        if not self._is_well(trial):
            return
        before, point = trial.state(), self._case.point
        # A kind at a time: one that the operator watches would have it restore the others too.
        deleted = [child for child in trial.children() if not point or child.kind == point.resource]
        for child in deleted:
            trial.delete_child(child)

        def missing() -> list[str]:
            found = differences(before, trial.state(), self._usual.masks)
            return [difference.child for difference in found if difference.what == "is missing"]

        yield Next.SETTLE
        yield from self._linger(lambda: not missing())
        if self._is_well(trial, self._case) and deleted:
            self.outcome.checked.add(Check.RESTORE)
            for gone in missing():
                message = f"the operator doesn't make {gone} again, once someone has deleted that"
                self.outcome.symptoms.append(Symptom(Check.RESTORE, gone, message, (), self._case, is_warning=True))

    def _fault(self) -> Steps:
        case = self._case
        assert case.point
        fault = InjectedFault(case.point, is_kill=case.procedure is Procedure.KILL)
        trial, clean = Trial(self._lab, case, case.resource, fault), self._start(case.resource)
        twin = self._start(case.resource) if self._careful else clean
        yield Next.SETTLE
        if not (fault.has_struck and self._is_well(clean)):
            return
        if fault.is_kill:
            yield Next.KILL

        def found() -> list[ChildDifference]:
            return differences(clean.state(), trial.state(), self._masks(clean, twin))

        if found() and (self._careful or trial.promises_to_retry):
            yield Linger(lambda: not found(), _SECONDS_TO_RETRY if trial.promises_to_retry else 0.0)
        if self._is_well(trial, case):
            self.outcome.checked.add(Check.FAILURE)
            if lasting := found():
                when = (
                    f"after a kill that follows its {case.point}"
                    if fault.is_kill
                    else f"after its {case.point} has failed once"
                )
                self._differs(Check.FAILURE, when, "a clean run", lasting, case, _doubt_from(trial.errors()))

    def _start(self, resource: Obj) -> Trial:
        trial = Trial(self._lab, self._case, resource)
        self.outcome.refusal = self.outcome.refusal or trial.refusal
        return trial

    def _is_well(self, trial: Trial, case: Case | None = None) -> bool:
        """Records what any step can show. Without a `case`, the step was to create the resource."""
        symptoms = list(trial.symptoms(case or self._case.doing(Procedure.CREATE, trial.resource), self._loop_seconds))
        self.outcome.symptoms += symptoms
        was_seen = not trial.activity.is_awaited and bool(case or not trial.refusal)
        if was_seen:
            self.outcome.checked |= {Check.CRASH, Check.LOOP, Check.RBAC}
        return was_seen and all(symptom.check is Check.RBAC for symptom in symptoms)

    def _linger(self, has_gone: Callable[[], bool]) -> Steps:
        if self._careful and not has_gone():
            yield Linger(has_gone)

    def _masks(self, one: Trial, other: Trial) -> Masks:
        return self._usual.masks if one is other else self._usual.masks.plus(masks_between(one.state(), other.state()))

    def _differs(
        self, check: Check, when: str, than: str, found: Sequence[ChildDifference], case: Case, doubt: str = ""
    ) -> None:
        lines = [f"Compared with {than}:", *(f"  {line}" for difference in found for line in difference.lines())]
        message = f"{when}, {found[0].child} {found[0].what}"
        details = tuple(filter(None, [*lines, doubt]))
        self.outcome.symptoms.append(Symptom(check, found[0].where, message, details, case, is_warning=bool(doubt)))


class _Start(NamedTuple):
    """How a resource that was created has ended up."""

    spec: object
    state: dict[str, Obj]
    errors: set[str]

    @classmethod
    def of(cls, trial: Trial) -> _Start:
        return cls(trial.spec(), trial.state(), trial.errors())


def _doubt_from(errors: set[str]) -> str:
    blocked = sorted(error for error in errors if _NEEDS_A_POD.search(error))
    return f"It may have stopped early because no Pod runs: {blocked[0]}" if blocked else ""


def _after_deletion(trial: Trial, left: list[Obj], case: Case) -> Iterator[Symptom]:
    errors = trial.errors()
    doubt = _doubt_from(errors)
    if finalizers := trial.live().texts("metadata.finalizers"):
        if trial.activity.calls_pods and not doubt:
            doubt = "It may be waiting for a Pod that it has tried to reach, and no Pod runs."
        message = f"its deletion hangs on the finalizer {listed(finalizers)}"
        details = (doubt,) if doubt else tuple(f"The operator says: {error}" for error in sorted(errors)[:2])
        yield Symptom(Check.CLEANUP, finalizers[0], message, details, case, is_warning=bool(doubt))
    elif left:
        own = [child for child in left if trial.name in f"{child.name} {child.labels}"]
        doubt = doubt or ("" if own else "That doesn't bear the resource's name, so it may be shared on purpose.")
        titles = list(comparable(own or left, trial.namespace))
        message = f"its deletion leaves {listed(titles)} behind"
        details = (doubt or "Give that an owner reference, or delete it in a finalizer.",)
        yield Symptom(Check.CLEANUP, titles[0], message, details, case, is_warning=bool(doubt))


def rewritten(before: Sequence[Obj], trial: Trial) -> list[ChildDifference]:
    """In one namespace nothing needs masking. A Job that is run anew is no rewrite."""
    now, found = {child.uid: child for child in trial.children()}, []
    for child in sorted(before, key=lambda child: (child.kind, child.name)):
        (title,) = comparable([child], trial.namespace)
        if child.uid not in now and child.kind != JOB.name:
            found.append(ChildDifference(title, "was replaced" if title in trial.state() else "is missing"))
        elif child.uid in now and (fields := changed_fields(child, now[child.uid])):
            found.append(ChildDifference(title, "differs", tuple(fields)))
    return found
