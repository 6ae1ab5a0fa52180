"""No false alarms: a suspect is given time, is made as small as it gets, and has to show again all alone."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.check.batches import LINGERING, Batches
from kubectl_plugins.dev.check.cases import Case, Check, Symptom
from kubectl_plugins.dev.check.lab import OutOfTime
from kubectl_plugins.dev.check.smaller import parts_of_edit, removable, without
from kubectl_plugins.dev.check.variants import Path

MOST_AT_ONCE = 12
_CAREFUL_STEPS = 5  # with the work before each quiet
_SHARE_FOR_SHRINKING = 0.6  # of the time that is to spare, since other suspects may be waiting
_CANNOT_BE_LATE = (Check.CRASH, Check.RBAC)
_MOST_ROUNDS, _CASES_A_ROUND = 8, 24


def seconds_to_confirm(batches: Batches, suspects: Sequence[Symptom]) -> float:
    """An estimate, which allows for the batch that is under way."""
    groups = {suspect.case.procedure.restarts for suspect in suspects if suspect.case} | {False}
    waiting = len(groups) * (LINGERING + _CAREFUL_STEPS) * batches.lab.longest_pause
    return waiting + (len(suspects) + 2) * 2 * _seconds_alone(batches)


def _seconds_alone(batches: Batches) -> float:
    return 4 + 3 * batches.quiet


def in_order_of_interest(suspects: Sequence[list[Symptom]]) -> list[list[Symptom]]:
    """One of each check and child comes before a second of any, since those often have one cause."""
    turns: Counter[object] = Counter()

    def turn(candidates: list[Symptom]) -> tuple[bool, int, int]:
        symptom = candidates[0]
        turns[family := (symptom.check, *symptom.where.split()[:2])] += 1
        return symptom.is_warning, turns[family], list(Check).index(symptom.check)

    return sorted(suspects, key=turn)


def confirmed(batches: Batches, suspects: Sequence[list[Symptom]]) -> Iterator[tuple[str, Symptom | None]]:
    """For each suspect, which is a few cases with one symptom, its id and its finding if it is one."""
    slow = [candidates[0] for candidates in suspects if candidates[0].check not in _CANNOT_BE_LATE]
    standing = []
    for candidates in (candidates for candidates in suspects if candidates[0].check in _CANNOT_BE_LATE):
        if shown := next(filter(None, (_alone(batches, candidate) for candidate in candidates)), None):
            standing.append(shown)
        else:
            yield candidates[0].id, None
    yield from _shrunk(batches, standing, are_alone=True)
    standing = []
    for suspect, outcome in zip(slow, batches.run(list(map(_case_of, slow)), careful=True), strict=True):
        if shown := outcome.showing(suspect):
            standing.append(shown)
        else:
            yield suspect.id, None
    yield from _shrunk(batches, standing, are_alone=len(slow) == 1)


def _shrunk(batches: Batches, standing: Sequence[Symptom], *, are_alone: bool) -> Iterator[tuple[str, Symptom | None]]:
    shrinking = [_Shrinking(symptom) for symptom in standing]
    lab, deadline = batches.lab, batches.lab.deadline
    spare = deadline - time.monotonic() - len(standing) * _seconds_alone(batches)
    lab.deadline = time.monotonic() + spare * _SHARE_FOR_SHRINKING
    try:
        for _ in range(_MOST_ROUNDS if spare > 0 else 0):
            _shrink_once(batches, [one for one in shrinking if one.candidates(1)])
    except OutOfTime:
        lab.deadline = deadline
        lab.clear()
    lab.deadline = deadline
    for original, one in zip(standing, shrinking, strict=True):
        shown = _alone(batches, one.smallest) if one.smallest is not original else None
        yield original.id, shown or (original if are_alone else _alone(batches, original))


def _shrink_once(batches: Batches, unfinished: Sequence[_Shrinking]) -> None:
    tries = [one.candidates(_CASES_A_ROUND // len(unfinished)) for one in unfinished]
    outcomes = iter(batches.run([candidate.case for candidates in tries for candidate in candidates]))
    for one, candidates in zip(unfinished, tries, strict=True):
        one.learn([(candidate, next(outcomes).showing(one.smallest)) for candidate in candidates])


def _alone(batches: Batches, symptom: Symptom) -> Symptom | None:
    return batches.run([_case_of(symptom)])[0].showing(symptom)


def _case_of(symptom: Symptom) -> Case:
    assert symptom.case
    return symptom.case


@dataclass(frozen=True)
class _Candidate:
    case: Case
    removed: tuple[Path, ...] = ()


@dataclass
class _Shrinking:
    """Each round tries removals one by one, beside all of those together that the last round found harmless."""

    smallest: Symptom
    harmless: list[Path] = field(default_factory=list)
    needed: set[Path] = field(default_factory=set)
    failed: list[Case] = field(default_factory=list)

    def candidates(self, most: int) -> list[_Candidate]:
        case = _case_of(self.smallest)
        paths = [path for path in removable(case) if path not in self.needed]
        outermost = [path for path in paths if not any(path[:length] in paths for length in range(1, len(path)))]
        groups = [outermost, [path for path in outermost if path in self.harmless], *([path] for path in outermost)]
        found = [_Candidate(without(case, group), tuple(group)) for group in groups if group]
        bare = replace(case, resource=_bare(case.resource), edited=case.edited and _bare(case.edited), companions=())
        found += map(_Candidate, [bare, *parts_of_edit(case)])
        fresh: list[_Candidate] = []
        for candidate in found:
            if candidate.case not in (case, *self.failed, *(other.case for other in fresh)):
                fresh.append(candidate)
        return fresh[: max(1, most)]

    def learn(self, results: Sequence[tuple[_Candidate, Symptom | None]]) -> None:
        self.failed += (candidate.case for candidate, shown in results if not shown)
        singles = [(candidate.removed[0], shown) for candidate, shown in results if len(candidate.removed) == 1]
        self.needed |= {path for path, shown in singles if not shown}
        self.harmless += (path for path, shown in singles if shown)
        shown_by = [shown for _, shown in results if shown]
        self.smallest = min([self.smallest, *shown_by], key=lambda symptom: len(repr(_case_of(symptom))))


def _bare(resource: Obj) -> Obj:
    return Obj(resource, metadata={"name": resource.name})
