"""op-status -A over many contexts, which all lead to one server with 10 operators, 100 ms away."""

import tempfile
from pathlib import Path

from benchmarks.harness import figure, paired, peak_megabytes, seconds
from benchmarks.olm_operators import operators
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from tests.support.fleets import context_of, hanging_port, write_kubeconfig
from tests.support.olm import Stage
from tests.support.programs import environment, programs
from tests.support.proxy import Relay

DEADLINE = 10  # for a cluster's first answer
LOOP = 'for context in $(kubectl config get-contexts -o name); do kubectl op-status -A --context "$context"; done'


def main():
    with (
        ControlPlane(programs()) as plane,
        Relay(plane.port, latency=0.1) as relay,
        hanging_port() as hanging,
        tempfile.TemporaryDirectory() as folder,
    ):
        Stage(plane).settle(operators(10))

        def fleet(working, hung=0):
            contexts = {f"works-{number}": context_of(plane, port=relay.port) for number in range(working)}
            contexts |= {f"hangs-{number}": context_of(plane, port=hanging) for number in range(hung)}
            return environment(write_kubeconfig(Path(folder, f"{working}-{hung}"), contexts))

        command = ["kubectl", "op-status", "-A", "--all-contexts"]
        fifty, with_hung = fleet(50), fleet(50, hung=10)
        together, hanging_too = paired(
            lambda: seconds(command, fifty), lambda: seconds(command, with_hung, exit_codes=(1,)), runs=1
        )
        loop = seconds(["bash", "-ec", LOOP], fifty)
        figure(f"50 contexts ({together:.1f} s), over a shell loop", together / loop, "x", at_most=0.25)
        figure("their peak memory", peak_megabytes(command, fifty), " MB", at_most=300)
        figure("what ten that hang add", (hanging_too - together) / DEADLINE, " deadlines", at_most=1)
        figure("500 contexts over 50", seconds(command, fleet(500)) / together, "x", at_most=12)
