"""How a plugin, or a program that uses the library, ends."""

import subprocess
import sys

import pytest

# The signal lands in the close() that an I/O object's finalizer calls, where Python drops exceptions in silence.
SWALLOWED = """
import contextlib, io, signal, time
import click
from kubectl_plugins.cluster.threads import Task
from kubectl_plugins.commands.running import run
from kubectl_plugins.dev.running import guarded_cleanup

class Response(io.IOBase):
    def close(self):
        signal.raise_signal(signal.SIGTERM)

@click.command()
def job():
    with {guard}():
        Response()
        print("still running")
        for _ in range(30):
            Task(lambda: time.sleep(1)).result()

run(job)
"""
ABANDONED = """
import time
from kubectl_plugins.cluster.threads import Task

Task(lambda: (time.sleep(0.1), print("finished")))
Task(lambda: time.sleep(600))
"""


def python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=100)


@pytest.mark.parametrize("guard", ["contextlib.nullcontext", "guarded_cleanup"])
def test_a_signal_that_lands_in_a_finalizer_still_ends_the_run(guard):
    done = python(SWALLOWED.format(guard=guard))
    assert (done.returncode, done.stdout) == (130, "still running\n"), done.stderr


def test_exit_gives_abandoned_requests_a_moment_and_no_more():
    done = python(ABANDONED)
    assert (done.returncode, done.stdout) == (0, "finished\n")
