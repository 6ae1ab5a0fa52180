"""How eagerly a live view follows a cluster."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_plugins.cluster.queries import Gap, Query

_PROBES_A_SECOND = 4  # at most, once a view has settled


class Pace(NamedTuple):
    """All times are in seconds."""

    tick: float  # a verdict can change with time alone; judging again costs no request
    watch_seconds: int  # the server ends each watch after this, so a longer silence means a stalled connection
    first_poll: float
    longest_poll: float
    pause_after_refusal: float
    # Judging thousands of objects after each of their events would take quadratic time.
    rest_for_each_second_of_work: float
    longest_rest: float
    is_lasting: bool = False  # it runs for weeks, so it also has a heartbeat and drops what it no longer reads

    def pause_before_polling(self, query: Query, gap: Gap | None, followed_for: float, probes: int) -> float:
        """`probes` is how many the view has. They share one budget."""
        if gap is Gap.FORBIDDEN:
            return self.pause_after_refusal
        if gap is Gap.UNAVAILABLE or not self.is_lasting:
            return min(max(self.first_poll, followed_for / 5), self.longest_poll)
        slowness = query.probe.slowness if query.probe else 1
        return max(self.longest_poll * slowness, probes / _PROBES_A_SECOND)


BRISK = Pace(
    tick=1.0,
    watch_seconds=20,
    first_poll=1.0,
    longest_poll=10.0,
    pause_after_refusal=15.0,
    rest_for_each_second_of_work=30,
    longest_rest=1.0,
)
STEADY = Pace(
    tick=5.0,
    watch_seconds=300,
    first_poll=5.0,
    longest_poll=15.0,
    pause_after_refusal=120.0,
    rest_for_each_second_of_work=120,
    longest_rest=45.0,
    is_lasting=True,
)
