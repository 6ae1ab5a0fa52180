"""The pure parts of op-dev --check."""

import base64

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.check import crashes
from kubectl_plugins.dev.check.cases import Case, Procedure, WritePoint
from kubectl_plugins.dev.check.comparing import Masks, comparable, differences, masks_between, without_notes
from kubectl_plugins.dev.check.gate import InjectedFault
from kubectl_plugins.dev.check.seeds import seeds_of
from kubectl_plugins.dev.check.smaller import removable, without
from kubectl_plugins.dev.check.variants import edits_of, variants_of
from tests.support.charts import crd
from tests.support.dev import write_tree

SPEC = {
    "type": "object",
    "required": ["size"],
    "properties": {
        "size": {"type": "integer", "minimum": 1, "maximum": 3},
        "mode": {"type": "string", "enum": ["a", "b"], "description": "It cannot be changed."},
        "id": {"type": "string", "pattern": "^[0-9]+$"},
        "tls": {
            "type": "object",
            "required": ["secret"],
            "properties": {"secret": {"type": "string"}, "port": {"type": "integer"}},
        },
    },
}


def thing(**spec):
    return Obj(apiVersion="example.com/v1", kind="Thing", metadata={"name": "it"}, spec=spec)


def test_variants_keep_to_the_schema_and_their_order_to_the_seed():
    def variants(seed):
        sample = thing(size=3, mode="a")
        return variants_of(sample, edits_of(sample, Obj(properties={"spec": SPEC})), seed)

    specs = [variant.resource["spec"] for variant in variants(1)]
    assert {"size": 3} in specs[:4] and {"size": 3, "mode": "a", "tls": {"secret": "example", "port": 8081}} in specs
    assert {(spec["size"], spec.get("id")) for spec in specs} == {(1, None), (2, None), (3, None), (3, "2")}
    assert {name for variant in variants(1) if not variant.is_editable for name in variant.fields} == {"spec.mode"}
    assert variants(1) == variants(1) != variants(2)


def test_a_large_schema_has_each_field_in_few_variants_and_kubernetes_types_count_as_few():
    text = {"type": "string"}
    own = {"type": "object", "properties": {f"field{number}": text for number in range(20)}}
    pod = {"containers": {"type": "array"}, "nodeName": text, **own["properties"]}
    parts = {f"part{number}": {"type": "array", "items": own} for number in range(30)}
    schema = Obj(properties={"spec": {"type": "object", "properties": parts | {"pod": own | {"properties": pod}}}})
    edits = edits_of(thing(), schema, [thing(part3=[{"field1": "from an example"}])])
    first = [variant for variant in variants_of(thing(), edits, 1) if variant.edits[0].rank == 1]
    fields = {name for variant in first for name in variant.fields}
    assert len(fields) == 30 * 21 + 2 and "spec.part29[].field19" in fields and len(first) < 50
    assert all(len(variant.fields) == len(variant.edits) for variant in first)
    assert any(item.get("field1") == "from an example" for each in first for item in each.resource.parts("spec.part3"))


def test_a_case_shrinks_around_its_edit_and_survives_a_command_line():
    case = Case(Procedure.EDIT, thing(a=1, b=[1, 2, 3], c={"d": 1}), edited=thing(a=1, b=[1, 2, 3], c={"d": 2}))
    assert removable(case) == [("spec", "a"), ("spec", "b"), *(("spec", "b", index) for index in range(3))]
    smaller = without(case, [("spec", "b", 0), ("spec", "a"), ("spec", "b", 1)])
    assert (smaller.resource["spec"], smaller.edit) == ({"b": [3], "c": {"d": 1}}, {"spec": {"c": {"d": 2}}})
    assert Case.decode(smaller.encode()) == smaller


def children(namespace, password, *more, **annotations):
    data = {"password": password, "host": f"db.{namespace}.svc"}
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    secret = Obj(kind="Secret", metadata={"name": "db", "annotations": annotations}, data=encoded)
    others = (Obj(kind=kind, metadata={"name": name}) for kind, name in more)
    return comparable([secret, *others], namespace)


def test_what_differs_between_clean_runs_is_masked_and_nothing_else():
    one = children("check-00001", "x", ("Pod", "abc"), at="2026-01-01T00:00:00Z")
    masks = masks_between(one, children("check-00002", "y", ("Pod", "def")))
    assert masks == Masks(frozenset({("Secret db", "data.password")}), frozenset({"Pod"}))
    assert not differences(one, children("check-00003", "z", ("Pod", "ghi"), ("PersistentVolumeClaim", "old")), masks)
    found = differences(one, children("check-00003", "z", ("Service", "old")), masks)
    assert [difference[:2] for difference in found] == [("Service old", "is left behind"), ("Pod *", "is missing")]


@pytest.mark.parametrize(("annotation", "counts"), [("blue", True), ("3", False)])
def test_an_operators_note_to_itself_is_no_difference(annotation, counts):
    found = differences(children("a1", "x"), children("a1", "x", note=annotation), Masks())
    assert (
        bool(without_notes(found, Case(Procedure.EDIT, thing(size=3, colour="blue"), edited=thing(size=0)))) == counts
    )


@pytest.mark.parametrize(("is_kill", "allowed"), [(False, [True, False, True]), (True, [True, True, False])])
def test_a_fault_fails_one_write_and_a_kill_all_that_follow(is_kill, allowed):
    fault = InjectedFault(WritePoint("CREATE", "secrets", 2), is_kill)
    assert [fault.allows("CREATE", "secrets") for _ in allowed] == allowed


def test_a_panic_is_known_by_the_operators_own_function():
    output = """panic: runtime error: index out of range [0] with length 0 [recovered]
goroutine 7 [running]:
panic({0x1, 0x2})
\t/usr/local/go/src/runtime/panic.go:860 +0x13a
example.com/library.First(...)
\t/home/me/go/pkg/mod/example.com/library@v1.0.0/first.go:3
example.com/it/pkg/build.(*Builder).port(0xc0, {0x0, 0x0})
\t/src/it/pkg/build/service.go:41 +0x1d"""
    symptom = crashes.of_exit(2, [Obj(text=line) for line in output.splitlines()], "/src/it", None)
    assert symptom.id == "crash/service.go:port"
    assert symptom.message == "the operator panics with runtime error: index out of range [0] with length 0, and exits"
    assert symptom.details == ("pkg/build/service.go:41 in build.(*Builder).port",)


def test_seeds_come_from_samples_then_from_a_bundle_and_then_from_the_schema(tmp_path):
    def names():
        seeds = seeds_of(
            tmp_path,
            tmp_path / "config/samples",
            (),
            [Obj(crd("example.com"))],
            lambda item: item.text("spec.bad"),
            skipped.append,
        )
        return [(seed.resource.name, [other.name for other in seed.companions]) for seed in seeds]

    head, skipped = "apiVersion: example.com/v1\nkind: Thing\n", []
    write_tree(tmp_path, {"config/samples/a.yaml": head + "metadata: {name: scaffold}\nspec: {bad: it is wrong}"})
    assert names() == [("example", [])] and "it is wrong" in skipped[0]
    examples = '[{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "bundled"}}]'
    csv = f"metadata: {{annotations: {{alm-examples: '{examples}'}}}}"
    write_tree(tmp_path, {"bundle/manifests/it.clusterserviceversion.yaml": csv})
    assert names() == [("bundled", [])]
    secrets = "".join(
        f"---\n{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}}}\n" for name in ("used", "unused")
    )
    write_tree(tmp_path, {"config/samples/b.yaml": f"{head}metadata: {{name: own}}\nspec: {{secret: used}}\n{secrets}"})
    assert names() == [("own", ["used"])]
