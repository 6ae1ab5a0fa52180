"""One trial: inject the fault, wait for a symptom, ask, paste the fix, and see whether the resource recovers."""

import contextlib
import json
import re
import secrets
import tempfile
import time
from typing import NamedTuple

from benchmarks.trials.faults import FINALIZER, Fault
from benchmarks.trials.lab import within
from benchmarks.trials.scenes import Scene
from kubectl_plugins.cluster.objects import Obj

_LEAST_PATIENCE, _MOST_SECONDS = 20, 90
_ONLY_READS = re.compile(r"kubectl( -\S+ \S+)* (get|describe|logs|edit|op-status) ")
_ONLY_A_SYMPTOM = ("ResourceFailing", "ReconcileFails", "NotReconciled")
_HOLDS_DATA = ("Secret", "ConfigMap", "PersistentVolumeClaim")


class Trial(NamedTuple):
    scene: Scene
    fault: Fault
    asked: Obj

    @property
    def operator(self):
        return self.scene.operators[self.asked.kind]

    @property
    def is_across_operators(self):
        return self.fault.breaks == "provisioner" or self.operator != self.scene.operators[self.fault.subject.kind]

    def __str__(self):
        subject, asked = (f"{item.kind}/{item.name}" for item in (self.fault.subject, self.asked))
        what = f"{self.fault.kind} ({self.fault.part or self.fault.truth})"
        return f"{self.scene.namespace}: {what} at {subject}, asking {asked}"


class Result(NamedTuple):
    trial: Trial
    verdict: str  # right, vague or wrong
    headline: str
    fix: str
    effect: str  # of the fix: cures, shows, fails, harms, or empty where there was none
    from_dump: str = ""  # the headline from a dump with logs, if that differs


@contextlib.contextmanager
def scratch_namespace(lab):
    name = f"trial-{secrets.token_hex(3)}"
    lab.kubectl("create", "namespace", name, check=True)
    try:
        yield name
    finally:
        lab.kubectl("delete", "namespace", name, "--wait=false")


def rehearse(lab, scene):
    """Whether a copy with no fault becomes healthy. Only then is its absence a symptom."""
    with scratch_namespace(lab) as place:
        started = time.monotonic()
        lab.kubectl("create", objects=scene.manifests([*scene.handmade, *scene.resources], place))
        works = within(2 * _MOST_SECONDS, lambda: _are_well(scene, scene.resources, place))
        scene.seconds = time.monotonic() - started
    return works


def run(lab, trial, places):
    """None if the fault gives no symptom. `places` has the namespace of each operator."""
    scene, fault, asked = trial
    with scratch_namespace(lab) as place:
        manifests = fault.edit(scene.manifests([*scene.handmade, *scene.resources], place))
        resources = [item for item in manifests if item.kind in scene.operators]
        if settings := [item for item in manifests if item not in resources]:
            lab.kubectl("create", objects=settings, check=True)
        with fault.inject(place):
            refusal = lab.kubectl("create", objects=resources).stderr
            if "failed calling webhook" in refusal:  # a user would look at the operator that the error names
                name = scene.operators[fault.subject.kind]

                def accepts():
                    return not lab.kubectl("apply", "--dry-run=server", objects=resources).returncode

                return _ask(lab, trial, place, [name, "-n", places[name]], accepts) if asked is fault.subject else None
            question = [f"{scene.kind_of(asked).resource}/{asked.name}", "-n", place]
            if "Error" in refusal or "is invalid" in refusal:
                return None
            if fault.kind == "held finalizer":
                return _hold(lab, trial, place, question)
            if within(max(_LEAST_PATIENCE, 1.5 * scene.seconds), lambda: _are_well(scene, [asked], place)):
                return None
            return _ask(lab, trial, place, question, lambda: _are_well(scene, [asked], place))


def _hold(lab, trial, place, question):
    def set_finalizers(names):
        lab.kubectl("patch", *question, "--type=merge", "-p", json.dumps({"metadata": {"finalizers": names}}))

    set_finalizers([FINALIZER])
    within(_MOST_SECONDS, lambda: _are_well(trial.scene, [trial.asked], place))
    lab.kubectl("delete", *question, "--wait=false")
    try:
        time.sleep(_LEAST_PATIENCE)
        return _ask(lab, trial, place, question, lambda: lab.kubectl("get", *question).returncode)
    finally:
        set_finalizers([])


def _ask(lab, trial, place, question, has_recovered):
    scene, fault, _ = trial
    (headline, from_dump), report = _headlines(lab, question), lab.report(*question)
    if has_recovered():  # it was only slow
        return None
    cause = next(iter(report.parts("findings")), Obj())
    is_right = report.get("state") != "Ready" and re.search(fault.truth, headline)
    is_vague = report.get("state") in ("Progressing", "Unknown") or cause.get("code") in _ONLY_A_SYMPTOM
    verdict, fix = "right" if is_right else "vague" if is_vague else "wrong", cause.text("fix")
    if not fix:
        return Result(trial, verdict, headline, "", "", from_dump)

    def data():
        kept = (item for item in scene.look(place) if item.kind in _HOLDS_DATA or item.kind in scene.operators)
        return {item.uid for item in kept if not item.owner_uids and not item.deleting}

    before, said = data(), lab.paste(fix)
    if _ONLY_READS.match(fix):
        effect = "shows" if re.search(fault.truth, said, re.S) else "fails"
    else:
        effect = "cures" if within(_MOST_SECONDS + scene.seconds, has_recovered) else "fails"
    return Result(trial, verdict, headline, fix, "harms" if before - data() else effect, from_dump)


def _headlines(lab, question):
    """The live one, and that of a dump if it is another. A cluster may change between the two, so it tries twice."""
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            live = lab.kubectl("op-status", *question, f"--dump={folder}/dump.tar.gz", "--with-logs").stdout
            saved = lab.kubectl("op-status", "-f", f"{folder}/dump.tar.gz")
            live, saved = (text.partition("\n")[0] for text in (live, saved.stdout or saved.stderr))
            if live == saved:
                return live, ""
    return live, saved


def _are_well(scene, resources, place):
    objects = scene.look(place)
    return all(scene.is_as_well(resource, objects) for resource in resources)
