"""Commands that change a workload for good. Most are its engine's, which would undo any other change."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand


def restart_command(origin: Origin, pods: Sequence[Obj]) -> ShellCommand:
    """No engine undoes this, as some would an edit of the workload. The Pods are of one namespace."""
    names = (pod.name for pod in pods if pod.namespace == pods[0].namespace)
    return origin.kubectl("delete", "pod", *names, namespace=pods[0].namespace) if pods else NO_COMMAND


def scale_up(origin: Origin, workload: Obj) -> ShellCommand:
    return origin.kubectl("scale", workload.kind.lower(), workload.name, "--replicas=1", namespace=workload.namespace)


class Remedies:
    """Each gives a command, or else NO_COMMAND, and the advice then has to do."""

    def set_variable(self, name: str, value: str) -> ShellCommand:
        return NO_COMMAND

    def set_field(self, pointer: str, value: object) -> ShellCommand:
        """`pointer` is a JSON pointer into the workload's spec."""
        return NO_COMMAND

    def reinstall(self) -> ShellCommand:
        """Makes the workload's Services, certificates and webhook configurations anew."""
        return NO_COMMAND

    def provider_of(self, group: str, kind: str) -> tuple[str, ShellCommand]:
        """A package that provides this API, and the command that installs it."""
        return "", NO_COMMAND


NO_REMEDIES = Remedies()
