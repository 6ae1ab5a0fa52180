"""Whole transcripts, through a pipe and on a terminal."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.olm.install.change import SubscriptionChange
from kubectl_plugins.engines.olm.status.goal import Goal
from kubectl_plugins.engines.olm.uninstall.plan import plan_uninstall
from kubectl_plugins.terminal import progress
from kubectl_plugins.terminal.install import InstallConsole
from kubectl_plugins.terminal.reports import headline
from kubectl_plugins.terminal.status import StatusView
from kubectl_plugins.terminal.uninstall import RemovalConsole
from tests.support.objects import cleared
from tests.support.olm import subscribes, world
from tests.support.recordings import before_step, final_state, load
from tests.support.timeline import Timeline
from tests.support.transcripts import Terminal, assert_golden

each_display = pytest.mark.parametrize("columns", [None, 60, 120], ids=["pipe", "pty-60", "pty-120"])


@pytest.fixture(autouse=True)
def _a_plain_terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")


def with_13_crds(events):
    """Each event of the one recorded CRD happens to twelve more, which its CSV owns too."""
    names = [f"widgets.group{index}.example.com" for index in range(12)]
    for event in events:
        item = event.object
        if owned := item.parts("spec.customresourcedefinitions.owned"):
            more = [*owned, *(owned[0] | {"name": name} for name in names)]
            item = Obj(apply_merge_patch(item, {"spec": {"customresourcedefinitions": {"owned": more}}}))
        yield replace(event, object=item)
        for name in names * (item.kind == "CustomResourceDefinition"):
            yield replace(event, object=Obj(apply_merge_patch(item, {"metadata": {"name": name, "uid": name}})))


GOOD = load("install-succeeds")
MANY_CRDS = list(with_13_crds(GOOD))
STUCK = load("stuck-image-pull")


def transcript(line, folder, columns, *more):
    plugin, *words = line.split()
    command = [Path(sys.executable).with_name(f"kubectl-op_{plugin}"), *words, *more]
    run = partial(subprocess.run, command, cwd=folder, env={k: v for k, v in os.environ.items() if k != "COLUMNS"})
    if columns:
        with Terminal(columns) as terminal:
            done = run(stdout=terminal.stream, stderr=terminal.stream)
            shown = terminal.text()
    else:
        done = run(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        shown = done.stdout
    return f"$ kubectl op-{line}\n{shown}(exit {done.returncode})\n"


@contextlib.contextmanager
def shown_on(columns, rows=50):
    """Gives the function that reads what has been printed."""
    with Terminal(columns, rows) if columns else io.StringIO() as display:
        stream = display.stream if columns else display
        with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
            yield display.text if columns else display.getvalue


@each_display
@pytest.mark.parametrize(
    ("events", "line"),
    [
        pytest.param(MANY_CRDS, "status widget -n demo", id="status-ready"),
        pytest.param(GOOD, "status widget -n demo -o wide", id="status-wide"),
        pytest.param(STUCK, "status badimage -n demo", id="status-stuck"),
        pytest.param(load("healthy-beside-broken-neighbour"), "status -A", id="status-list"),
        pytest.param(GOOD, "status wigdet -n demo", id="status-typo"),
        pytest.param(load("drift-global-narrowed"), "groups describe -n demo", id="groups-describe"),
    ],
)
def test_a_command_on_a_dump(request, tmp_path, events, line, columns):
    (tmp_path / "dump.json").write_text(json.dumps(final_state(events)))
    assert_golden(request.node.callspec.id, transcript(line, tmp_path, columns, "-f", "dump.json"))


@each_display
@pytest.mark.parametrize(
    "line", ["install --help", "install . --dry-run=client"], ids=["install-help", "install-no-package"]
)
def test_a_command_that_needs_no_cluster(request, tmp_path, line, columns):
    assert_golden(request.node.callspec.id, transcript(line, tmp_path, columns))


def live_view(monkeypatch, events, package, columns, rows=50):
    """On a terminal, the screen at some moments of the wait, and then as it was left."""
    cluster, written = Timeline.of(events, subscribes(package)), next(filter(subscribes(package), events)).object
    goal = Goal(follow_channel=True)
    change = SubscriptionChange(name=package, namespace="demo", written=written, goal=goal, changed=True)
    console, frames, moments = InstallConsole(cluster, None), [], [1, 3, 30]
    monkeypatch.setattr(progress, "_TICK", 3600)
    monkeypatch.setattr(Timeout, "left", 70)
    with shown_on(columns, rows) as read:

        def between_events():
            console._progress.tick()
            if columns and moments and cluster.time >= moments[0]:
                frames.append(f"--- after {moments.pop(0)}s\n{read()}")

        cluster.on_sleep = between_events
        outcome = console.follow(cluster.waiting_for(change), Timeout(70, started=0))
        console.print_outcome(change, outcome, waited=True)
        return [*frames, f"--- exit {outcome.exit_code}\n{read()}"]


@each_display
@pytest.mark.parametrize(
    ("events", "package"),
    [
        pytest.param(MANY_CRDS, "widget", id="wait-ready"),
        pytest.param(STUCK, "badimage", id="wait-stuck"),
        pytest.param(before_step(load("crash-loop"), "--env"), "crasher", id="wait-crash-loop"),
        pytest.param(load("stuck-plan-failed-removed-api"), "relic", id="wait-failed"),
    ],
)
def test_the_live_view(request, monkeypatch, events, package, columns):
    frames = live_view(monkeypatch, events, package, columns)
    assert_golden(request.node.callspec.id, "".join(frames))
    if frames[-1].startswith("--- exit 0"):
        assert "error:" not in "".join(frames) and frames[-1].count("\n") <= 25


@pytest.mark.parametrize("columns", [60, 120])
def test_the_live_view_stays_within_a_low_terminal(monkeypatch, columns):
    *moments, _ = live_view(monkeypatch, STUCK, "badimage", columns, rows=8)
    assert all(frame.count("\n") <= 8 for frame in moments)
    assert_golden(f"wait-low-pty-{columns}", "".join(moments))


@each_display
def test_a_wait_for_nothing_on_a_cluster_with_one_engine(request, columns):
    cluster = world([], dict.fromkeys(["ClusterExtension", "Instance"], Gap.NOT_SERVED))
    search = Search.of(cluster, None, waiting=True)
    with shown_on(columns) as read:
        view = StatusView(None, no_headers=False)
        print(headline(report := search.assess(cluster, 0)))
        view.show_waited(report, search, cluster.origin)
        assert_golden(f"wait-for-nothing-{request.node.callspec.id}", read())


@each_display
def test_what_an_uninstall_keeps(request, columns):
    cluster = world(final_state(MANY_CRDS))
    with shown_on(columns) as read:
        RemovalConsole(cluster, None).planned(cleared(cluster, plan_uninstall, name="widget", namespace="demo"))
        assert_golden(f"uninstall-plan-{request.node.callspec.id}", read())
