"""Text from a cluster or a package, made safe for a terminal and a shell."""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Iterable
from enum import Enum
from functools import reduce
from typing import Any

# Controls, line separators, lone surrogates, and the marks that reorder what a terminal shows.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Joint(Enum):
    """How a shell goes on from one command to the next."""

    AND = " && "
    ANYWAY = "; "
    PIPE = " | "
    NEXT_LINE = "\n"


class ShellCommand(str):
    """A command to suggest, or several that are joined. We build it and read it by its words.

    It is a string too, since that is what the library's callers get: the line to paste, whatever the words hold.
    """

    tokens: tuple[str | Joint, ...]

    def __new__(cls, *tokens: str | Joint) -> ShellCommand:
        pieces = []
        for is_joint, run in itertools.groupby(tokens, lambda token: isinstance(token, Joint)):
            pieces.append(("" if is_joint else " ").join(map(_spelled, run)))
        command = super().__new__(cls, "".join(pieces))
        command.tokens = tokens
        return command

    def __getnewargs__(self) -> Any:
        return self.tokens

    def runs(self, *words: str) -> bool:
        """Whether it starts with these words."""
        return self.tokens[: len(words)] == words

    def has_flag(self, flag: str) -> bool:
        return any(isinstance(token, str) and token.partition("=")[0] == flag for token in self.tokens)

    def with_words(self, *words: str) -> ShellCommand:
        return ShellCommand(*self.tokens, *words)

    def then(self, other: ShellCommand, joint: Joint = Joint.AND) -> ShellCommand:
        """Either may be empty."""
        return ShellCommand(*self.tokens, joint, *other.tokens) if self and other else self or other


NO_COMMAND = ShellCommand()


def in_turn(commands: Iterable[ShellCommand]) -> ShellCommand:
    """Each runs only if those before it succeed."""
    return reduce(ShellCommand.then, commands, NO_COMMAND)


def _spelled(token: str | Joint) -> str:
    return token.value if isinstance(token, Joint) else _word(token)


def _word(word: str) -> str:
    if not UNSAFE.search(word):
        return shlex.quote(word)
    data = word.encode(errors="replace")
    return (
        "$'" + "".join(chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\{byte:03o}" for byte in data) + "'"
    )
