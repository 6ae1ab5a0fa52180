"""The fields that a preview shows, and the values that it must not."""

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.upgrades.fields import changed_fields

KEY = "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----\n"


def changes(old, new):
    return [(change.path, change.old, change.new) for change in changed_fields(Obj(spec=old), Obj(spec=new))]


def test_one_argument_among_many():
    assert changes({"args": ["--a", "--b", "--c"]}, {"args": ["--a", "--bogus", "--b"]}) == [
        ("spec.args[1]", None, "--bogus"),
        ("spec.args[2]", "--c", None),
    ]


def test_items_are_matched_by_their_keys_and_their_order_counts():
    first, second = {"name": "a", "value": "1"}, {"name": "b", "value": "2"}
    assert changes({"env": [first, second]}, {"env": [second, first | {"value": "3"}]}) == [
        ("spec.env[a].value", "1", "3"),
        ("spec.env[*].name", ["a", "b"], ["b", "a"]),
    ]


@pytest.mark.parametrize(
    "holding",
    [
        lambda secret: {"args": ["--password", secret]},
        lambda secret: {"args": [f"--api-key={secret}"]},
        lambda secret: {"env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": secret}]},
        lambda secret: {"env": [{"name": "DATABASE", "value": f"postgres://user:{secret}@db"}]},
        lambda secret: {"auth": {"clientSecret": secret}},
        lambda secret: {"file": f"user: a\ntoken: {secret}\n"},
        lambda secret: {"file": KEY.format(secret)},
    ],
)
def test_a_credential_is_masked_when_it_changes_comes_or_goes(holding):
    old, new = holding("hunter1"), holding("hunter2")
    for found in (changes(old, new), changes({}, new), changes(old, {})):
        assert found and "hunter" not in repr(found)


def test_the_name_of_a_secret_is_shown():
    assert changes({"secretName": "a"}, {"secretName": "b"}) == [("spec.secretName", "a", "b")]
