"""Which cluster something came from, and commands that reach that same cluster when pasted."""

from typing import NamedTuple

from kubectl_plugins.support.quoting import ShellCommand


class Origin(NamedTuple):
    context: str = ""
    flags: tuple[str, ...] = ()  # --context and whatever else chose the cluster; never a credential

    def kubectl(self, *words: str, namespace: str = "") -> ShellCommand:
        return ShellCommand("kubectl", *self.flags, *_scope(namespace), *words)

    def plugin(self, *words: str, namespace: str = "") -> ShellCommand:
        """kubectl takes no flag before a plugin's name, so here they come last."""
        return ShellCommand("kubectl", *words, *_scope(namespace), *self.flags)


def _scope(namespace: str) -> tuple[str, ...]:
    return ("-n", namespace) if namespace else ()
