"""Commands that change a workload for good. Only its engine has them, since it would undo any other change."""

from __future__ import annotations

from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand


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
