"""--against: what the working tree's operator does to the children that an earlier revision made."""

from __future__ import annotations

import io
import os
import subprocess
import tarfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.check import crashes
from kubectl_plugins.dev.check.cases import Case, Check, Symptom
from kubectl_plugins.dev.check.comparing import comparable, differences, masks_between
from kubectl_plugins.dev.check.lab import Exited, Lab
from kubectl_plugins.dev.check.procedures import rewritten
from kubectl_plugins.dev.check.result import CheckReport
from kubectl_plugins.dev.check.trial import Trial
from kubectl_plugins.dev.reload.crds import CrdRefused
from kubectl_plugins.dev.settings import Settings
from kubectl_plugins.support.children import child_environment
from kubectl_plugins.support.errors import Error

_POD_TEMPLATES = ("spec.template.", "spec.jobTemplate.spec.template.")


def at_revision(settings: Settings, revision: str, folder: Path) -> Settings:
    """It is built apart from the working tree, whose installed programs are all that it borrows."""
    then = _export(settings.root, revision, folder)
    # A virtual environment may have the working tree's own package installed, which this one has to hide.
    given = settings.environment.get("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    search_path = os.pathsep.join(filter(None, [str(then), str(then / "src"), given]))
    environment = {**settings.environment, "PYTHONPATH": search_path}
    return replace(settings, root=then, programs_root=settings.root, environment=environment)


def _export(root: Path, revision: str, folder: Path) -> Path:
    """The project as it was then. It takes the whole repository, for modules beside it, and changes nothing there."""

    def git(place: Path, *words: str) -> bytes:
        try:
            done = subprocess.run(["git", "-C", place, *words], env=child_environment(), capture_output=True)
        except OSError:
            raise Error("git is not installed, and --against needs it") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            fix = "Name a commit, a tag or a branch. In a shallow clone, fetch it first."
            raise Error(f"git cannot give {revision} of {root}: {said}", fix=fix)
        return done.stdout

    top = Path(git(root, "rev-parse", "--show-toplevel").decode().strip()).resolve()
    commit = git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
    with tarfile.open(fileobj=io.BytesIO(git(top, "archive", commit))) as archive:
        archive.extractall(folder, filter="tar")
    if not (then := folder / root.relative_to(top)).is_dir():
        raise Error(f"{revision} has no folder {root.relative_to(top)}")
    return then


def check_upgrade(lab: Lab, seeds: Sequence[Case], upgrade: Callable[[], object], report: CheckReport) -> None:
    """The earlier revision runs. `upgrade` puts the working tree's CRDs and operator in its place."""
    trials = [Trial(lab, seed, seed.resource) for seed in seeds]
    try:
        lab.settle(lab.longest_pause, lab.longest_pause)
    except Exited as ended:
        raise Error(f"the earlier revision exited with status {ended.status}", fix=lab.last_words()) from None
    if not any(trial.activity.was_touched for trial in trials):
        raise Error("the earlier revision wrote nothing for any sample", fix=lab.last_words())
    before = [(trial.children(), set(trial.activity.refusals)) for trial in trials]
    for trial, (children, _) in zip(trials, before, strict=True):
        coverage = report.of_kind(trial.kind.name)
        coverage.samples.append(trial.name)
        coverage.stopped_early += [] if children else [f"{trial.name}: the earlier revision made no child for it"]
        trial.begin_step()
    try:
        upgrade()
        lab.start()
        served = [seed for seed in seeds if lab.kind_of(seed.resource)]
        fresh = {id(seed): [Trial(lab, seed, seed.resource) for _ in range(2)] for seed in served}
        lab.settle(lab.longest_pause, lab.longest_pause)
    except CrdRefused as refusal:
        report.findings.append(Symptom(Check.UPGRADE, refusal.name, refusal.message))
    except Exited as ended:
        crash = crashes.of_exit(ended.status, lab.output, str(lab.operator.project.root), None)
        report.findings.append(
            Symptom(Check.UPGRADE, crash.where, f"after the upgrade, {crash.message}", crash.details)
        )
    else:
        for seed, trial, (children, refusals) in zip(seeds, trials, before, strict=True):
            found = _effects(seed, trial, children, refusals, fresh.get(id(seed), []))
            report.findings += {symptom.id: symptom for symptom in found}.values()
    report.cases[Check.UPGRADE] += len(seeds)


def _effects(seed: Case, trial: Trial, before: list[Obj], refusals: set[str], fresh: list[Trial]) -> Iterator[Symptom]:
    def effect(where: str, message: str, *details: str) -> Symptom:
        return Symptom(Check.UPGRADE, where, message, details, seed)

    if not fresh:
        yield effect("version", f"{seed.resource.text('apiVersion')} is no longer served")
        return
    for symptom in trial.symptoms(seed, trial.lab.longest_pause):
        if symptom.check is not Check.RBAC:
            yield effect(symptom.where, f"after the upgrade, {symptom.message}", *symptom.details)
    for change in rewritten(before, trial):
        if not change.fields:
            yield effect(
                change.child, f"{change.child} is {'recreated' if change.what == 'was replaced' else 'deleted'}"
            )
        elif in_template := [field for field in change.fields if field.path.startswith(_POD_TEMPLATES)]:
            lines = (f"{field.change} {field}" for field in in_template)
            yield effect(change.child, f"the Pod template of {change.child} changes, so its Pods are replaced", *lines)
    now = {child.uid: child for child in trial.children()}
    for child in before:
        if child.owner_uids and child.uid in now and not now[child.uid].owner_uids:
            (title,) = comparable([child], trial.namespace)
            yield effect(f"{title} orphaned", f"{title} is orphaned: it has lost its owner reference")
    for number, refusal in enumerate(sorted(set(trial.activity.refusals) - refusals), 1):
        yield effect(
            f"refused-{number}",
            "the server refuses an update of the operator's",
            refusal.replace(trial.namespace, "NAMESPACE"),
        )
    if fresh[0].refusal:
        yield effect("refused", f"{seed.resource.kind} {seed.resource.name} would now be refused", fresh[0].refusal)
    elif (wanted := fresh[0].state()) and not trial.errors():
        for change in differences(wanted, trial.state(), masks_between(wanted, fresh[1].state())):
            if change.what == "is left behind":
                yield effect(
                    f"{change.child} orphaned",
                    f"{change.child} is orphaned: it stays, and the new operator makes no such thing",
                )
