"""Chooses the trials, runs them, and scores them."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import figure
from benchmarks.trials.faults import faults_of
from benchmarks.trials.scenes import scenes_in
from benchmarks.trials.trial import Trial, rehearse, run


def trials_in(lab, listing, seed):
    reports, trials = {report["name"]: report for report in listing.parts("items")}, []
    for scene in scenes_in(lab, listing):
        for resource in scene.resources:
            for fault in faults_of(lab, scene, resource, reports[scene.operators[resource.kind]]):
                affected = [resource] if fault.kind == "held finalizer" else scene.downstream_of(resource)
                trials += (Trial(scene, fault, asked) for asked in affected)
    # Scenes share kinds of resource, and the same trial twice would count twice.
    alike = {(t.fault.kind, t.fault.truth, t.fault.subject.kind, t.fault.part, t.asked.kind): t for t in trials}
    return random.Random(seed).sample(list(alike.values()), len(alike))


def run_all(lab, listing, trials, at_once=1):
    """Trials that run at once have a namespace each, and none uses a controller that another has broken."""
    scenes = {trial.scene.namespace: trial.scene for trial in trials}
    with ThreadPoolExecutor(at_once) as pool:
        for scene, works in zip(
            list(scenes.values()), pool.map(lambda s: rehearse(lab, s), scenes.values()), strict=True
        ):
            if not works:
                print(f"namespace {scene.namespace} is left out, since a copy of it doesn't become healthy")
                trials = [trial for trial in trials if trial.scene is not scene]
    places = {report["name"]: report["namespace"] for report in listing.parts("items")}
    waiting, running, results, turn = list(trials), [], [], threading.Condition()

    def take():
        with turn:
            while waiting:
                if trial := next((t for t in waiting if not any(_clash(t, other) for other in running)), None):
                    waiting.remove(trial)
                    running.append(trial)
                    return trial
                turn.wait()
        return None

    def work():
        while trial := take():
            try:
                if result := run(lab, trial, places):
                    results.append(result)
                    print(f"{result.verdict}: {trial}\n  {result.headline}\n  {result.effect} {result.fix}", flush=True)
                    if result.from_dump:
                        print(f"  from its dump: {result.from_dump}", flush=True)
                else:
                    print(f"no symptom: {trial}", flush=True)
            finally:
                with turn:
                    running.remove(trial)
                    turn.notify_all()

    with ThreadPoolExecutor(at_once) as pool:
        for worker in [pool.submit(work) for _ in range(at_once)]:
            worker.result()
    return results


def _clash(one, other):
    def uses(trial):
        has_claims = any(item.kind == "PersistentVolumeClaim" for item in trial.scene.objects)
        return {*trial.scene.operators.values(), *(["provisioner"] if has_claims else [])}

    return one.fault.breaks in uses(other) or other.fault.breaks in uses(one)


def score(results):
    verdicts, effects = Counter(r.verdict for r in results), Counter(r.effect for r in results if r.fix)
    figure("trials with a symptom", len(results), at_least=150)
    figure("operators", len({result.trial.operator for result in results}), at_least=12)
    figure("trials across two operators", sum(result.trial.is_across_operators for result in results), at_least=30)
    figure("right headlines", 100 * verdicts["right"] / len(results), "%", at_least=90)
    figure("headlines that blame the wrong thing", 100 * verdicts["wrong"] / len(results), "%", at_most=2)
    figure("headlines that a dump with logs changes", sum(bool(result.from_dump) for result in results), at_most=0)
    figure("trials with a command", effects.total())
    helpful = 100 * (effects["cures"] + effects["shows"]) / max(1, effects.total())
    figure("commands that cure the fault or show its cause", helpful, "%", at_least=90)
    figure("commands that do harm", effects["harms"], at_most=0)
