"""A recording as a cluster with a clock of its own, on which a wait of minutes takes no time."""

from kubectl_plugins.actions.runtime.wait_loop import Wait
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.pace import BRISK
from kubectl_plugins.support.cancellation import Cancellation
from kubectl_plugins.support.errors import Unreachable
from tests.support.olm import world
from tests.support.recordings import states

LONG_AFTER = 4e9


class Timeline:
    """It is its own live view. `steps` are pairs of a time and the objects from then on; None is an outage."""

    context = "test"

    def __init__(self, steps):
        self.time = 0.0
        self.cancellation = Cancellation()
        self.on_sleep = lambda: None
        self.sources, self.polled_kinds, self.failing = [], [], {}
        self.watches_stall_at = float("inf")
        self._steps = [(at, objects and world(list(map(_ageless, objects)))) for at, objects in steps]
        self.origin = world([]).origin

    @classmethod
    def of(cls, events, start):
        """From the first event that `start` accepts."""
        steps = list(states(events))
        steps = steps[next(index for index, (event, _) in enumerate(steps) if start(event)) :]
        return cls([(event.t - steps[0][0].t, objects) for event, objects in steps])

    def waiting_for(self, change, grace=30.0, stable_for=0.0, fail_fast=False, **options):
        policy = WaitPolicy(grace, stable_for, fail_fast)
        return Wait(self, change, policy, clock=lambda: self.time, open_view=lambda _: self, **options)

    def _world_at(self, time):
        return next(each for at, each in reversed(self._steps) if at <= time)

    # As a cluster

    def now(self):
        return LONG_AFTER + self.time

    def until(self, deadline):
        return self

    def fetch(self, query):
        if self.trouble:
            raise Unreachable(self.trouble)
        return self._world_at(self.time).fetch(query)

    # As a view

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    @property
    def trouble(self):
        return "" if self._world_at(self.time) else "the server is away"

    def judge(self, judge):
        return None if self.trouble else judge(self._world_at(min(self.time, self.watches_stall_at)).branch())

    def wait(self, seconds):
        self.on_sleep()
        self.time = min([self.time + min(seconds, BRISK.tick), *(at for at, _ in self._steps if at > self.time)])


def _ageless(item):
    """The clock stands long after the recording, and a new Pod must not look as if it had waited that long."""
    return Obj(apply_merge_patch(item, {"metadata": {"creationTimestamp": None}})) if item["kind"] == "Pod" else item
