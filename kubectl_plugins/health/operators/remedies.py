"""Commands that change a workload for good. Only its engine has them, since it would undo any other change."""

from __future__ import annotations


class Remedies:
    """Each gives a command, or else the empty string, and the advice then has to do."""

    def set_variable(self, name: str, value: str) -> str:
        return ""

    def set_field(self, pointer: str, value: object) -> str:
        """`pointer` is a JSON pointer into the workload's spec."""
        return ""

    def reinstall(self) -> str:
        """Makes the workload's Services, certificates and webhook configurations anew."""
        return ""

    def provider_of(self, group: str, kind: str) -> tuple[str, str]:
        """A package that provides this API, and the command that installs it."""
        return "", ""


NO_REMEDIES = Remedies()
