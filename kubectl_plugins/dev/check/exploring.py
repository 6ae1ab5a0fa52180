"""Tries as many cases as time allows, the likeliest first, and collects what looks wrong."""

from __future__ import annotations

import heapq
import itertools
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kubectl_plugins.cluster.crds import schema_of
from kubectl_plugins.cluster.kinds import JOB, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.dev.check.batches import SHORTEST_QUIET, Batches
from kubectl_plugins.dev.check.cases import Case, CaseOutcome, Check, Procedure, Symptom, WritePoint
from kubectl_plugins.dev.check.comparing import masks_between
from kubectl_plugins.dev.check.lab import Exited, Lab
from kubectl_plugins.dev.check.result import CheckReport
from kubectl_plugins.dev.check.seeds import is_of
from kubectl_plugins.dev.check.trial import Trial
from kubectl_plugins.dev.check.variants import OF_THE_SAMPLE, Variant, edits_of, variants_of
from kubectl_plugins.dev.settings import Narrator
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.wording import shortened

_SMALLEST_BATCH, _FIRST_BATCH, _LARGEST_BATCH = 2, 12, 48
_SECONDS_FOR_A_BATCH = 25.0
_MOST_CANDIDATES = 3  # cases that are kept for one symptom
_MOST_WRITES_OF_A_KIND = 4
_PARTS = 4  # into which a variant is split. With fewer, it would take more batches to single a field out
# The lower a rank, the sooner. Variants have theirs, from 0 to 6.
_RANK_OF_FAULTS, _RANK_OF_FOLLOW_UPS, _WITHOUT_EFFECT, _ONE_BY_ONE = 1, 2, 5, 12


@dataclass(frozen=True)
class _Job:
    seed: Case
    variant: Variant | None = None
    procedure: Procedure = Procedure.CREATE
    rank: int = 0
    point: WritePoint | None = None
    edits_again: bool = False  # it starts from the variant, and not from the sample

    @property
    def case(self) -> Case:
        resource = self.variant.resource if self.variant else self.seed.resource
        if self.variant and self.procedure is Procedure.BOTH_WAYS:
            other = self.variant.edited_again if self.edits_again else self.seed.resource
            return self.seed.doing(self.procedure, other, resource)
        return replace(self.seed.doing(self.procedure, resource), point=self.point)

    @property
    def parts(self) -> list[_Job]:
        many = self.variant and len(self.variant.edits) > 1
        return [replace(self, variant=part) for part in self.variant.split(_PARTS)] if self.variant and many else []


class Exploration:
    def __init__(self, batches: Batches, report: CheckReport, say: Narrator, examples: Sequence[Obj] = ()) -> None:
        self.suspects: dict[str, list[Symptom]] = {}  # by id, the smallest case first
        self.cases_run = 0
        self.has_reacted = False
        self._batches, self._lab, self._report, self._say, self._examples = batches, batches.lab, report, say, examples
        self._queue: list[tuple[int, int, int, _Job]] = []  # by rank, and then taking turns among the kinds
        self._turns: Counter[tuple[int, str]] = Counter()
        self._order = itertools.count()
        self._explained: set[str] = set()  # the symptoms that a sample has by itself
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
            outcomes = self._run(list(map(_Job, seeds)))
            crashing = [any(symptom.check is Check.CRASH for symptom in outcome.symptoms) for outcome in outcomes]
            well = self._learn([seed for seed, crashes in zip(seeds, crashing, strict=True) if not crashes])
        for seed in well:
            self._plan(seed)

    def _learn(self, seeds: Sequence[Case]) -> list[Case]:
        lab, batches, well = self._lab, self._batches, []
        pairs = [(Trial(lab, seed, seed.resource), Trial(lab, seed, seed.resource)) for seed in seeds]
        beside = [_companions_alone(lab, seed) for seed in seeds]
        lab.settle(lab.longest_pause, lab.longest_pause)
        for seed, (one, other), companions in zip(seeds, pairs, beside, strict=True):
            symptoms = list(one.symptoms(seed, lab.longest_pause))
            self._note(
                _Job(seed), CaseOutcome(symptoms, set() if one.refusal else {Check.CRASH, Check.LOOP, Check.RBAC})
            )
            self.has_reacted |= one.activity.was_touched or bool(symptoms)
            is_broken = any(symptom.check is not Check.RBAC for symptom in symptoms)
            if why := "it shows a bug by itself" if is_broken else _why_it_stopped(one):
                self._report.of_kind(seed.resource.kind).stopped_early.append(f"{seed.resource.name}: {why}")
                self._say.warning(f"{seed.resource.kind} {seed.resource.name} gets no further, since {why}")
            if one.activity.was_touched and not is_broken:
                usual = batches.usual[seed.resource.kind]
                usual.masks = usual.masks.plus(masks_between(one.state(), other.state()))
                usual.states[seed.resource.name] = one.state()
                usual.of_companions[seed.resource.name] = set(companions.state() if companions else ())
                usual.errors |= one.errors() | other.errors()
                # It is what the operator waits for, and not a slow moment, if both runs have it.
                pause = min(one.activity.longest_pause, other.activity.longest_pause)
                batches.quiet = min(max(batches.quiet, 1.3 * pause), max(lab.longest_pause, SHORTEST_QUIET))
                well.append(seed)
        lab.clear()
        return well

    def _plan(self, seed: Case) -> None:
        """Of a kind's further samples, only the fields that they have or lead to are of interest."""
        sample = seed.resource
        for procedure in (Procedure.CREATE, Procedure.RESTART):
            self._push(_Job(seed, procedure=procedure))
        self._push_deletions(
            _Job(seed), (child.kind for child in self._batches.usual[sample.kind].states[sample.name].values())
        )
        crd = next(crd for crd in self._lab.crds if is_of(crd, sample))
        schema, coverage = (
            schema_of(crd, sample.text("apiVersion").partition("/")[2]),
            self._report.of_kind(sample.kind),
        )
        examples = (example for example in self._examples if example.type == sample.type)
        edits = edits_of(sample, schema, examples)
        edits = [edit for edit in edits if edit.rank == OF_THE_SAMPLE or edit.field not in coverage.planned]
        coverage.planned.update(edit.field for edit in edits)
        for variant in variants_of(sample, edits, self._report.seed):
            self._push(_Job(seed, variant, rank=variant.edits[0].rank))

    def _push(self, job: _Job, *, at_once: bool = False) -> None:
        self._turns[job.rank, job.seed.resource.kind] += 1
        turn = 0 if at_once else self._turns[job.rank, job.seed.resource.kind]
        heapq.heappush(self._queue, (job.rank, turn, next(self._order), job))

    def _push_deletions(self, job: _Job, kinds: Iterable[str]) -> None:
        for kind in sorted(set(kinds) - {VOLUME_CLAIM.name, JOB.name}):
            self._push(replace(job, procedure=Procedure.RESTORE, point=WritePoint("DELETE", kind, 1)))

    def run_batch(self) -> None:
        """All of its cases want a restart or none does, so that it takes one pass."""
        restarts = self._queue[0][3].procedure.restarts
        fitting = (entry for entry in sorted(self._queue) if entry[3].procedure.restarts == restarts)
        taken = {order: job for _, _, order, job in itertools.islice(fitting, self._batch_size)}
        started = time.monotonic()
        self._run([job for job in in_parallel(self._accepted, list(taken.values()), at_once=_PARTS) if job])
        self._queue = [entry for entry in self._queue if entry[2] not in taken]
        heapq.heapify(self._queue)
        if len(taken) == self._batch_size:
            working = max(1.0, time.monotonic() - started - 3 * self._batches.quiet)
            fitting_size = min(2 * self._batch_size, int(self._batch_size * _SECONDS_FOR_A_BATCH / working))
            self._batch_size = min(max(fitting_size, _SMALLEST_BATCH), _LARGEST_BATCH)

    def _accepted(self, job: _Job) -> _Job | None:
        """Without the edits that the server refuses, which dry runs find far sooner than batches."""
        variant = job.variant
        if not (variant and job.procedure is Procedure.CREATE and self._lab.refusal_of(variant.resource)):
            return job
        if not job.parts:
            self._report.of_kind(variant.sample.kind).refused |= variant.fields
        rest = (part.variant.edits for part in map(self._accepted, job.parts) if part and part.variant)
        edits = tuple(itertools.chain(*rest))
        return replace(job, variant=replace(variant, edits=edits)) if edits else None

    def _run(self, jobs: Sequence[_Job]) -> list[CaseOutcome]:
        outcomes = self._batches.run(cases := [job.case for job in jobs])
        if not any(outcome.checked for outcome in outcomes) and not all(outcome.refusal for outcome in outcomes):
            self._lab.stop(kill=True)  # an earlier case has made it hang
            self._lab.clear()
            outcomes = self._batches.run(cases)
        for job, outcome in zip(jobs, outcomes, strict=True):
            self._note(job, outcome)
            if job.parts and self._hides_fields(job, outcome):
                for part in job.parts:
                    self._push(part, at_once=True)
            else:
                self._note_coverage(job, outcome)
                self._follow_up(job, outcome)
        return outcomes

    def _hides_fields(self, job: _Job, outcome: CaseOutcome) -> bool:
        """Whether one of its fields may have kept the operator from getting to the others."""
        is_stopped = job.procedure is Procedure.CREATE and bool(outcome.refusal or outcome.is_held_up)
        is_excused = job.procedure is Procedure.BOTH_WAYS and Check.EDIT not in outcome.checked
        symptoms = (symptom for symptom in outcome.symptoms if symptom.check is not Check.RBAC)
        return is_stopped or is_excused or any(symptom.id not in self._explained for symptom in symptoms)

    def _note(self, job: _Job, outcome: CaseOutcome) -> None:
        self.cases_run += 1
        self._report.cases.update(outcome.checked)
        for symptom in outcome.symptoms:
            known = self.suspects.setdefault(symptom.id, [])
            if all(other.case != symptom.case for other in known):
                known[:] = sorted([*known, symptom], key=lambda each: len(repr(each.case)))[:_MOST_CANDIDATES]
            if not job.variant:
                self._explained.add(symptom.id)

    def _note_coverage(self, job: _Job, outcome: CaseOutcome) -> None:
        if job.variant and job.procedure is Procedure.CREATE:
            coverage = self._report.of_kind(job.seed.resource.kind)
            if outcome.refusal or outcome.checked:
                (coverage.refused if outcome.refusal else coverage.covered).update(job.variant.fields)
            if outcome.changes_children and not job.parts:
                coverage.effective |= job.variant.fields

    def _follow_up(self, job: _Job, outcome: CaseOutcome) -> None:
        """A variant that reaches the children is worth edits and a restart, and one that adds some faults too."""
        later = replace(job, rank=max(job.rank, _RANK_OF_FOLLOW_UPS))
        if job.procedure is Procedure.RESTART and (not job.variant or outcome.new_kinds):
            rank = later.rank + 1 if job.variant else _RANK_OF_FAULTS
            for point in (point for point in outcome.points if point.number <= _MOST_WRITES_OF_A_KIND):
                for procedure in (Procedure.FAIL, Procedure.KILL):
                    self._push(replace(job, procedure=procedure, rank=rank, point=point))
        if not (job.variant and job.procedure is Procedure.CREATE and Check.CLEANUP in outcome.checked):
            return
        if job.variant.is_editable and not outcome.is_held_up:
            delay = 0 if outcome.changes_children else _WITHOUT_EFFECT
            self._push(replace(job, procedure=Procedure.BOTH_WAYS, rank=job.rank + delay))
            if job.variant.edited_again != job.variant.resource:
                self._push(replace(later, procedure=Procedure.BOTH_WAYS, rank=later.rank + delay, edits_again=True))
        if outcome.changes_children and not outcome.is_held_up:
            self._push(replace(later, procedure=Procedure.RESTART))
            self._push_deletions(later, outcome.new_kinds)
            for part in job.parts:  # one field may override another
                self._push(replace(part, rank=_ONE_BY_ONE))


def _companions_alone(lab: Lab, seed: Case) -> Trial | None:
    first = next(iter(seed.companions), None)
    return Trial(lab, replace(seed, companions=seed.companions[1:]), first) if first and lab.kind_of(first) else None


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
