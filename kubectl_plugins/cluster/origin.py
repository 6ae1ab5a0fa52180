"""Which cluster something came from, and commands that reach that same cluster when pasted."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from kubectl_plugins.cluster.cache import Cache
from kubectl_plugins.support.quoting import NO_COMMAND, Joint, ShellCommand

_IN_HELM = {
    "--context": "--kube-context",
    "--server": "--kube-apiserver",
    "--as": "--kube-as-user",
    "--as-group": "--kube-as-group",
    "--kubeconfig": "--kubeconfig",
}


class Blocked(NamedTuple):
    when: str  # in CEL
    because: str
    advice: str = ""
    patch: str = ""  # of the resource, as JSON


class DrainRule(NamedTuple):
    """What becomes of a resource's budget that allows no eviction while all of its Pods are well."""

    moves_once_cordoned: bool = False
    blocked: tuple[Blocked, ...] = ()


class HealthRule(NamedTuple):
    """A user's word on when resources of a kind are well, in CEL. With no `kind`, it is for the whole API group."""

    source: str
    api_version: str
    kind: str
    current: str = ""
    in_progress: str = ""
    failed: str = ""
    drain: DrainRule | None = None

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


class Invocation(NamedTuple):
    words: list[str]  # without the flags that choose the cluster and the namespace
    namespace: str


class Origin(NamedTuple):
    context: str = ""
    flags: tuple[str, ...] = ()  # --context and whatever else chose the cluster; never a credential
    health_rules: tuple[HealthRule, ...] = ()  # the user's own, for this cluster's resources
    cache: Cache | None = None

    def kubectl(self, *words: str, namespace: str = "") -> ShellCommand:
        return ShellCommand("kubectl", *self.flags, *_scope(namespace), *words)

    def plugin(self, *words: str, namespace: str = "") -> ShellCommand:
        """kubectl takes no flag before a plugin's name, so here they come last."""
        return ShellCommand("kubectl", *words, *_scope(namespace), *self.flags)

    def helm(self, *words: str, namespace: str) -> ShellCommand:
        pairs = [pair for pair in zip(self.flags[::2], self.flags[1::2], strict=True) if pair[0] != "--kuberc"]
        if any(flag not in _IN_HELM for flag, _ in pairs):  # such as --cluster, without which it would reach another
            return NO_COMMAND
        flags = (word for flag, value in pairs for word in (_IN_HELM[flag], value))
        return ShellCommand("helm", *words, "-n", namespace, *flags)

    def read(self, command: ShellCommand) -> Iterator[Invocation]:
        """Each of those that are joined."""
        choosing = {"-n", *self.flags[::2]}
        for is_joint, tokens in itertools.groupby(command.tokens, lambda token: isinstance(token, Joint)):
            if not is_joint:
                pairs = list(itertools.pairwise(["", *map(str, tokens)]))
                words = [word for before, word in pairs if word not in choosing and before not in choosing]
                yield Invocation(words, next((word for before, word in pairs if before == "-n"), ""))


def _scope(namespace: str) -> tuple[str, ...]:
    return ("-n", namespace) if namespace else ()
