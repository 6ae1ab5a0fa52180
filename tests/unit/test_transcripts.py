"""Whole transcripts, through a pipe and on a terminal."""

import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from kubectl_plugins.actions.timeout import Timeout
from kubectl_plugins.engines.olm.install.change import SubscriptionChange
from kubectl_plugins.engines.olm.status.goal import Goal
from kubectl_plugins.terminal import progress
from kubectl_plugins.terminal.install import InstallConsole
from tests.support.olm import subscribes
from tests.support.recordings import final_state, load
from tests.support.timeline import Timeline
from tests.support.transcripts import Terminal, assert_golden

each_display = pytest.mark.parametrize("columns", [None, 60, 120], ids=["pipe", "pty-60", "pty-120"])


@pytest.fixture(autouse=True)
def _a_plain_terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")


@each_display
@pytest.mark.parametrize(
    ("recording", "line"),
    [
        ("install-succeeds", "status widget -n demo"),
        ("stuck-image-pull", "status badimage -n demo"),
        ("healthy-beside-broken-neighbour", "status -A"),
        ("install-succeeds", "status wigdet -n demo"),
        ("drift-global-narrowed", "groups describe -n demo"),
    ],
    ids=["status-ready", "status-stuck", "status-list", "status-typo", "groups-describe"],
)
def test_a_command_on_a_dump(request, tmp_path, recording, line, columns):
    (tmp_path / "dump.json").write_text(json.dumps(final_state(load(recording))))
    plugin, *words = line.split()
    command = [Path(sys.executable).with_name(f"kubectl-op_{plugin}"), *words, "-f", "dump.json"]
    if columns:
        with Terminal(columns) as terminal:
            done = subprocess.run(command, cwd=tmp_path, stdout=terminal.stream, stderr=terminal.stream)
            shown = terminal.text()
    else:
        done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        shown = done.stdout
    assert_golden(request.node.callspec.id, f"$ kubectl op-{line}\n{shown}(exit {done.returncode})\n")


@each_display
@pytest.mark.parametrize(
    ("recording", "package"),
    [("install-succeeds", "widget"), ("stuck-image-pull", "badimage")],
    ids=["wait-ready", "wait-stuck"],
)
def test_the_live_view(request, monkeypatch, recording, package, columns):
    """On a terminal, the transcript has the screen at some moments of the wait, and then as it was left."""
    events = load(recording)
    cluster, written = Timeline.of(events, subscribes(package)), next(filter(subscribes(package), events)).object
    change = SubscriptionChange(name=package, namespace="demo", written=written, goal=Goal(follow_channel=True))
    console, frames, moments = InstallConsole(cluster, None), [], [1, 3, 30]
    monkeypatch.setattr(progress, "_TICK", 3600)
    monkeypatch.setattr(Timeout, "left", 40)
    with Terminal(columns) if columns else io.StringIO() as display:
        read = display.text if columns else display.getvalue

        def between_events():
            console._progress.tick()
            if columns and moments and cluster.time >= moments[0]:
                frames.append(f"--- after {moments.pop(0)}s\n{read()}")

        cluster.on_sleep, stream = between_events, display.stream if columns else display
        with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
            outcome = console.follow(cluster.waiting_for(change), Timeout(40, started=0))
            console.print_outcome(change, outcome, waited=True)
        frames.append(f"--- exit {outcome.exit_code}\n{read()}")
    assert_golden(request.node.callspec.id, "".join(frames))
