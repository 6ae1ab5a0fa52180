"""The decision at an Ansible operator's start."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.projects.resync.deciding import Action, ResourceAtStart, decide
from kubectl_plugins.dev.projects.resync.kinds import keeps_saved_fields, latest_of
from tests.support.dev import FAILURE, SUCCESS, record, thing

RUN, POSTPONE, SKIP = Action


SAVED = {"generation": 2, "codeDigest": "today"}
# The case, and what happens by default, with --resync skip, and with preserveStatus.
TABLE = {
    "deleting": (
        ResourceAtStart(thing(metadata={"deletionTimestamp": "now"}, **SAVED), "today", record()),
        RUN,
        RUN,
        RUN,
    ),
    "new": (ResourceAtStart(thing(conditions=[]), "today"), RUN, RUN, RUN),
    "spec changed": (ResourceAtStart(thing(spec="y"), "today", record()), RUN, RUN, RUN),
    "label changed": (ResourceAtStart(thing(metadata={"labels": {"a": "b"}}), "today", record()), RUN, RUN, RUN),
    "failed": (ResourceAtStart(thing(), "today", record("failed")), RUN, RUN, RUN),
    "interrupted": (ResourceAtStart(thing(**SAVED), "today", record("running")), RUN, RUN, RUN),
    "interrupted elsewhere": (ResourceAtStart(thing(codeDigest="today"), "today", record()), RUN, RUN, RUN),
    "failure condition": (ResourceAtStart(thing(conditions=FAILURE, **SAVED), "today", record()), RUN, RUN, RUN),
    "damaged record": (ResourceAtStart(thing(**SAVED), "today", Obj()), RUN, RUN, RUN),
    "code changed": (ResourceAtStart(thing(**SAVED), "today", record(code="old")), POSTPONE, POSTPONE, POSTPONE),
    "code changed, latest": (ResourceAtStart(thing(), "today", record(code="old"), latest=True), RUN, RUN, RUN),
    "saved digest differs": (
        ResourceAtStart(thing(generation=2, codeDigest="old"), "today"),
        POSTPONE,
        POSTPONE,
        POSTPONE,
    ),
    "edited, no digest": (ResourceAtStart(thing(generation=2), "today", edited=True), POSTPONE, POSTPONE, POSTPONE),
    "edited, no digest, latest": (ResourceAtStart(thing(), "today", edited=True, latest=True), RUN, RUN, RUN),
    "settled": (ResourceAtStart(thing(), "today", record(), latest=True), POSTPONE, SKIP, POSTPONE),
    "settled and saved": (ResourceAtStart(thing(**SAVED), "today", record()), POSTPONE, SKIP, SKIP),
    "has a timer": (
        ResourceAtStart(thing(codeDigest="today"), "today", record("requeued")),
        POSTPONE,
        POSTPONE,
        POSTPONE,
    ),
    "no record, succeeded": (ResourceAtStart(thing(), "today"), POSTPONE, POSTPONE, POSTPONE),
    "no record, observed": (ResourceAtStart(thing(observedGeneration="2"), "today"), POSTPONE, SKIP, POSTPONE),
    "no record, observed another": (ResourceAtStart(thing(observedGeneration=1), "today"), RUN, RUN, RUN),
    "no record, role's generation": (ResourceAtStart(thing(generation=2), "today"), POSTPONE, SKIP, SKIP),
    "no record, no success known": (ResourceAtStart(thing(conditions=[], generation=2), "today"), RUN, RUN, RUN),
    "no record, saved": (ResourceAtStart(thing(conditions=[], **SAVED), "today"), POSTPONE, SKIP, SKIP),
    "no record, saved another": (ResourceAtStart(thing(generation=1, codeDigest="today"), "today"), RUN, RUN, RUN),
    "a later call": (ResourceAtStart(thing(**SAVED), "today", record(), first_call=False), RUN, RUN, RUN),
}


@pytest.mark.parametrize("row", TABLE)
def test_the_decision(row):
    case, *wanted = TABLE[row]
    assert [decide(case), decide(replace(case, mode="skip")), decide(replace(case, preserves=True))] == wanted
    assert decide(replace(case, mode="defer", preserves=True)) == wanted[0]


junk = st.sampled_from([None, "", 0, 2, "2", True, [], {}, [None], "today", "old"])
statuses = st.fixed_dictionaries(
    {"conditions": st.just(SUCCESS) | junk},
    optional={"generation": st.just(2) | junk, "observedGeneration": junk, "codeDigest": st.just("today") | junk},
)
cases = st.builds(
    ResourceAtStart,
    resource=statuses.map(lambda status: thing(**status)),
    code=st.just("today"),
    record=st.none() | st.just(record()) | st.builds(record, junk, junk),
    mode=st.sampled_from(["auto", "defer", "skip"]),
    preserves=st.booleans(),
    latest=st.booleans(),
    edited=st.booleans(),
)


@given(cases)
def test_a_deleting_changed_or_failed_resource_always_runs(case):
    status = case.resource["status"]
    spoilt = [
        replace(case, resource=thing(metadata={"deletionTimestamp": "now"}, **status)),
        replace(case, resource=thing(metadata={"generation": 3}, **status | {"generation": 2})),
        replace(case, resource=thing(spec="y", **status), record=record()),
        replace(case, resource=thing(**status | {"conditions": FAILURE})),
        replace(case, record=record("failed")),
        replace(case, record=record("running")),
    ]
    assert {decide(each) for each in spoilt} == {RUN}


@given(cases)
def test_nothing_is_skipped_once_the_code_has_changed(case):
    assert decide(replace(case, code="tomorrow", edited=True)) is not SKIP


def test_the_latest_is_the_one_that_a_user_changed_last():
    def written(name, *writes, **metadata):
        return thing(name, {"creationTimestamp": "1", "managedFields": list(writes), **metadata})

    things = [
        written("status", {"time": "9", "subresource": "status"}, {"time": "9", "manager": "ansible-operator"}),
        written("earlier", {"time": "5"}, resourceVersion="99"),
        written("edited", {"time": "5"}, resourceVersion="100"),
        written("leaving", {"time": "7"}, deletionTimestamp="8"),
    ]
    assert latest_of(things) == "uid-edited"


OPEN = {"x-kubernetes-preserve-unknown-fields": True}
DECLARED = {"generation": {"type": "integer"}, "codeDigest": {"type": "string"}}


@pytest.mark.parametrize(
    ("schema", "keeps"),
    [
        (OPEN, True),
        ({"properties": {"status": OPEN}}, True),
        ({"properties": {"status": {"properties": DECLARED}}}, True),
        ({"properties": {"status": {"properties": {"generation": DECLARED["generation"]}}}}, False),
        ({"properties": {"status": {**OPEN, "properties": {"generation": {"type": "string"}}}}}, False),
        ({**OPEN, "properties": {"status": {"type": "object"}}}, False),
    ],
)
def test_which_crds_keep_what_is_saved(schema, keeps):
    assert keeps_saved_fields(Obj(schema={"openAPIV3Schema": schema}, subresources={"status": {}})) is keeps
    assert not keeps_saved_fields(Obj(schema={"openAPIV3Schema": schema}))
