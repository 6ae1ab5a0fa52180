"""What the words of a status mean. They count only whole, so Inactive is not Active."""

from __future__ import annotations

import itertools
import re
from enum import IntEnum
from functools import lru_cache


class Mood(IntEnum):
    """Of several in one phrase, the first here counts."""

    FAILING = 1
    PAUSED = 2
    BUSY = 3
    UNMET = 4  # something good is denied, with no reason
    GOOD = 5


_WORDS = {
    Mood.FAILING: """
        abort aborted backoff blocked broken canceled cancelled cannot conflict conflicted corrupt crash crashed
        crashing crashloop critical degraded denied down err error errored errors exceeded exception expired fail
        failed failing fails failure failures fatal faulted forbidden impaired incompatible invalid irreconcilable
        lost misconfigured offline recoverable red refused rejected revoked stalled stuck terminal timeout unable
        unauthorized unhealthy unreachable unrecoverable unschedulable unsupported
    """,
    Mood.PAUSED: "halted hibernated hibernating hibernation pause paused stopped suspend suspended",
    Mood.BUSY: """
        applying awaiting bootstrapping building changing cloning configuring creating deleting deploying draining
        finalising finalizing importing initialising initializing installing issuing launching loading migrating
        modifying pending preparing processing progress progressing promoting provisioning queued rebalancing
        reconciling recovering redeploying requested resizing restarting restoring resuming retrying rolling scaling
        setting starting stopping submitted switchover syncing terminating updating upgrading validating waiting
        yellow
    """,
    Mood.UNMET: "inactive incomplete unavailable unbound unready unresolved unsuccessful unsynced",
    Mood.GOOD: """
        accepted active admitted applied available bound complete completed compliant configured connected created
        deployed discoverable done established exists finished green healthy initialized installed issued ok online
        operational programmed promoted provisioned ready reconciled resolved running serving stable succeed succeeded
        success successful successfully synced synchronised synchronized uptodate valid
    """,
}
_MOODS = {word: mood for mood, words in _WORDS.items() for word in words.split()}
_NEGATIONS = ("not", "no", "non", "never")
_PHRASES = {"up to date": "uptodate", "in sync": "synced", "out of sync": "unsynced", "timed out": "timeout"}


def words_of(text: str) -> list[str]:
    """However they are joined: ReadyToUse, ready_to_use and READY-TO-USE are the same."""
    return _spaced(text).split()


@lru_cache(maxsize=4096)
def _spaced(text: str) -> str:
    spaced = " ".join(re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)).lower()
    for phrase, word in _PHRASES.items():
        spaced = re.sub(rf"\b{phrase}\b", word, spaced)
    return spaced


@lru_cache(maxsize=4096)
def mood_of(text: str) -> Mood | None:
    """None if no word of it is known."""
    moods = []
    for before, word in itertools.pairwise(["", *words_of(text)]):
        if (mood := _MOODS.get(word)) and before not in _NEGATIONS:
            moods.append(mood)
        elif mood is Mood.GOOD:
            moods.append(Mood.UNMET)
    return min(moods, default=None)
