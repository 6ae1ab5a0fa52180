"""Tries as many cases as time allows, the likeliest first, and collects what looks wrong."""

from __future__ import annotations

import heapq
import itertools
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.cluster.crds import schema_of
from kubectl_plugins.dev.check.batches import SHORTEST_QUIET, Batches
from kubectl_plugins.dev.check.cases import Case, Check, Outcome, Procedure, Symptom
from kubectl_plugins.dev.check.comparing import masks_between
from kubectl_plugins.dev.check.lab import Exited
from kubectl_plugins.dev.check.result import CheckReport
from kubectl_plugins.dev.check.seeds import is_of
from kubectl_plugins.dev.check.trial import Trial
from kubectl_plugins.dev.check.variants import variants_of
from kubectl_plugins.model.report import State
from kubectl_plugins.model.wording import shortened

_SMALLEST_BATCH, _FIRST_BATCH, _LARGEST_BATCH = 2, 8, 32
_SECONDS_FOR_A_BATCH = 25.0
_MOST_CANDIDATES = 3  # cases that are kept for one symptom
_MOST_WRITES_OF_A_KIND = 4
# The lower a rank, the sooner. A variant that adds a field at the top has 1 if that is empty, and else 2.
_RANK_OF_FAULTS, _RANK_OF_FOLLOW_UPS, _EDIT_WITHOUT_EFFECT = 1, 2, 5


class Exploration:
    def __init__(self, batches: Batches, report: CheckReport) -> None:
        self.suspects: dict[str, list[Symptom]] = {}  # by id
        self.cases_run = 0
        self.has_reacted = False
        self._batches, self._lab, self._report = batches, batches.lab, report
        self._queue: list[tuple[int, int, int, Case]] = []  # by rank, and then taking turns among the kinds
        self._turns: Counter[tuple[int, str]] = Counter()
        self._order = itertools.count()
        self._with_faults: list[Case] = []
        self._edits: dict[
            int, tuple[int, Case]
        ] = {}  # with their ranks, by the id of the case that creates the variant
        self._batch_size = _FIRST_BATCH

    @property
    def cases_left(self) -> int:
        return len(self._queue)

    def begin(self, seeds: Sequence[Case]) -> None:
        """Learns what is usual for the samples, and plans the cases of those that are well."""
        for seed in seeds:
            self._report.of_kind(seed.resource.kind).samples.append(seed.resource.name)
        try:
            well = self._learn(seeds)
        except Exited:
            self._lab.clear()
            outcomes = self._run(seeds)
            crashing = [any(symptom.check is Check.CRASH for symptom in outcome.symptoms) for outcome in outcomes]
            well = self._learn([seed for seed, crashes in zip(seeds, crashing, strict=True) if not crashes])
        for number, seed in enumerate(well):
            self._plan(seed, is_first=all(other.resource.kind != seed.resource.kind for other in well[:number]))

    def _learn(self, seeds: Sequence[Case]) -> list[Case]:
        lab, batches, well = self._lab, self._batches, []
        pairs = [(Trial(lab, seed, seed.resource), Trial(lab, seed, seed.resource)) for seed in seeds]
        lab.settle(lab.longest_pause, lab.longest_pause)
        for seed, (one, other) in zip(seeds, pairs, strict=True):
            symptoms = list(one.symptoms(seed, lab.longest_pause))
            self._note(seed, Outcome(symptoms, set() if one.refusal else {Check.CRASH, Check.LOOP, Check.RBAC}))
            self.has_reacted |= one.activity.was_touched or bool(symptoms)
            is_broken = any(symptom.check is not Check.RBAC for symptom in symptoms)
            if why := "it shows a bug by itself" if is_broken else _why_it_stopped(one):
                self._report.of_kind(seed.resource.kind).stopped_early.append(f"{seed.resource.name}: {why}")
            if one.activity.was_touched and not is_broken:
                usual = batches.usual[seed.resource.kind]
                usual.masks = usual.masks.plus(masks_between(one.state(), other.state()))
                usual.states[seed.resource.name] = one.state()
                usual.errors |= one.errors() | other.errors()
                # It is what the operator waits for, and not a slow moment, if both runs have it.
                pause = min(one.activity.longest_pause, other.activity.longest_pause)
                batches.quiet = min(max(batches.quiet, 1.3 * pause), max(lab.longest_pause, SHORTEST_QUIET))
                well.append(seed)
        lab.clear()
        return well

    def _plan(self, seed: Case, *, is_first: bool) -> None:
        """Of a kind's further samples, mostly the fields that they have are of interest."""
        sample = seed.resource
        for procedure in (Procedure.CREATE, Procedure.RESTORE, Procedure.RESTART):
            self._push(0, seed.doing(procedure, sample))
        self._with_faults.append(seed)
        crd = next(crd for crd in self._lab.crds if is_of(crd, sample))
        coverage = self._report.of_kind(sample.kind)
        known = set(coverage.planned)
        for variant in variants_of(
            sample, schema_of(crd, sample.text("apiVersion").partition("/")[2]), self._report.seed
        ):
            if is_first or variant.rank == 0 or variant.field not in known:
                coverage.planned.add(variant.field)
                case = replace(seed.doing(Procedure.CREATE, variant.resource), field=variant.field)
                self._push(variant.rank, case)
                if variant.is_editable:
                    self._edits[id(case)] = (
                        variant.rank,
                        case.doing(Procedure.BOTH_WAYS, sample, variant.resource),
                    )

    def _push(self, rank: int, case: Case, *, at_once: bool = False) -> None:
        self._turns[rank, case.resource.kind] += 1
        turn = 0 if at_once else self._turns[rank, case.resource.kind]
        heapq.heappush(self._queue, (rank, turn, next(self._order), case))

    def run_batch(self) -> None:
        """All of its cases want a restart or none does, so that it takes one pass."""
        restarts = self._queue[0][3].procedure.restarts
        fitting = (entry for entry in sorted(self._queue) if entry[3].procedure.restarts == restarts)
        taken = {order: case for _, _, order, case in itertools.islice(fitting, self._batch_size)}
        started = time.monotonic()
        self._run(list(taken.values()))
        self._queue = [entry for entry in self._queue if entry[2] not in taken]
        heapq.heapify(self._queue)
        if len(taken) == self._batch_size:
            working = max(1.0, time.monotonic() - started - 3 * self._batches.quiet)
            fitting_size = min(2 * self._batch_size, int(self._batch_size * _SECONDS_FOR_A_BATCH / working))
            self._batch_size = min(max(fitting_size, _SMALLEST_BATCH), _LARGEST_BATCH)

    def _run(self, cases: Sequence[Case]) -> list[Outcome]:
        outcomes = self._batches.run(cases)
        if not any(outcome.checked for outcome in outcomes) and not all(outcome.refusal for outcome in outcomes):
            self._lab.stop(kill=True)  # an earlier case has made it hang
            self._lab.clear()
            outcomes = self._batches.run(cases)
        for case, outcome in zip(cases, outcomes, strict=True):
            self._note(case, outcome)
            self._follow_up(case, outcome)
        return outcomes

    def _note(self, case: Case, outcome: Outcome) -> None:
        self.cases_run += 1
        self._report.cases.update(outcome.checked)
        if case.field and case.procedure is Procedure.CREATE:
            coverage = self._report.of_kind(case.resource.kind)
            if outcome.refusal or outcome.checked:
                (coverage.refused if outcome.refusal else coverage.covered).add(case.field)
            if outcome.changes_children:
                coverage.effective.add(case.field)
        for symptom in outcome.symptoms:
            known = self.suspects.setdefault(symptom.id, [])
            if len(known) < _MOST_CANDIDATES and all(other.case != symptom.case for other in known):
                known.append(symptom)

    def _follow_up(self, case: Case, outcome: Outcome) -> None:
        """A variant that reaches the children is worth edits and a restart, and one that adds some faults too."""
        rank, edits = self._edits.pop(id(case), (0, None))
        if edits and Check.CLEANUP in outcome.checked:  # it has come through its own case
            if outcome.changes_children:
                self._push(rank, edits, at_once=True)
            else:
                self._push(rank + _EDIT_WITHOUT_EFFECT, edits)
        if outcome.changes_children:
            self._push(_RANK_OF_FOLLOW_UPS, replace(case, procedure=Procedure.RESTART))
        if outcome.adds_children:
            self._push(_RANK_OF_FOLLOW_UPS, replace(case, procedure=Procedure.RESTORE))
            self._with_faults.append(case)
        if any(other.resource == case.resource for other in self._with_faults):
            rank = _RANK_OF_FOLLOW_UPS + 1 if case.field else _RANK_OF_FAULTS
            for point in (point for point in outcome.points if point.number <= _MOST_WRITES_OF_A_KIND):
                for procedure in (Procedure.FAIL, Procedure.KILL):
                    self._push(rank, replace(case, procedure=procedure, point=point))


def _why_it_stopped(trial: Trial) -> str:
    if trial.refusal:
        return f"the server refuses it: {trial.refusal}"
    if not trial.activity.was_touched:
        return "the operator wrote nothing for it"
    if errors := trial.errors():
        return f"the operator says: {shortened(min(errors), 240)}"
    verdict = trial.verdict()
    is_waiting = verdict.state is State.PROGRESSING and trial.live().part("status")
    return f"its status says: {verdict.message}" if is_waiting else ""
