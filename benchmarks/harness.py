"""Paired timing, and figures beside their targets."""

import contextlib
import re
import statistics
import subprocess
import time

from tests.support.proxy import SLOW

missed = []


def seconds(command, environment, *, exit_codes=(0,)):
    started = time.perf_counter()
    done = subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    took = time.perf_counter() - started
    if done.returncode not in exit_codes:
        raise RuntimeError(f"{command} exited with {done.returncode}: {done.stderr}")
    return took


def paired(*measures, runs=15):
    """The median of each measure. They take turns after one warm-up, so that all meet the same load."""
    rounds = [[measure() for measure in measures] for _ in range(runs + 1)][1:]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def peak_megabytes(command, env, stdout=subprocess.DEVNULL):
    process = subprocess.Popen(command, env=env, stdout=stdout)
    peak = 0
    # Not the child's rusage, which starts from the size of the process that forked it.
    while process.poll() is None:
        with contextlib.suppress(OSError, TypeError), open(f"/proc/{process.pid}/status") as status:
            peak = int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])
        time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"{command} exited with {process.returncode}")
    return peak * 1024 / 1e6


def figure(name, value, unit="", *, at_most=None, at_least=None):
    verdict = ""
    if at_most is not None or at_least is not None:
        met = value <= at_most if at_most is not None else value >= at_least
        target = f"at most {at_most}" if at_most is not None else f"at least {at_least}"
        verdict = f"  (target {target}: {'met' if met else 'MISSED'})"
        if not met:
            missed.append(name)
    print(f"{name}: {value:.{3 if abs(value) < 1000 else 6}g}{unit}{verdict}", flush=True)


def round_trips(proxy, run, delay=0.25):
    """The longest chain of requests that follow each other, with a server that takes `delay` for each."""
    starts = []

    def slow(request):
        if not request.is_watch:
            starts.append(time.monotonic())
            return SLOW
        return None

    proxy.fault, proxy.delay = slow, delay
    run()
    proxy.fault = lambda request: None
    return chain_length(starts, delay)


def chain_length(starts, delay):
    count, free_at = 0, 0.0
    for start in sorted(starts):
        if start >= free_at:
            count, free_at = count + 1, start + delay
    return count
