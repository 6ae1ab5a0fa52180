"""What the masker hides, and what it has to leave readable."""

import time

import pytest

from kubectl_plugins.support.masking import masked, masked_object
from tests.support.planted import IN_OBJECTS, IN_PROSE, IN_SETTINGS

READABLE = [
    'secrets "db-root" not found',
    'failed to get secret: Secret "db-root" not found',
    "failed to get secret: default/db-root",
    "error processing spec.data[0] (key: db/pasword), err: Secret does not exist",
    "couldn't find key password in Secret shop/db-root",
    "cannot read password: file not found",
    "failed to fetch token: Unauthorized",
    "error getting credentials: x509: certificate signed by unknown authority",
    'invalid token: Post "https://vault:8200/v1/auth/login": dial tcp: connection refused',
    "Access denied for user 'root'@'localhost' (using password: YES)",
    "the bearer token is expired",
    "ExternalSecret db-pass: SecretSyncedError",
    "Pod token-refresher-0: 0/1 ready",
    "Deployment external-secrets: 0/1 ready",
    '{"level":"error","secret":{"name":"db-root","namespace":"shop"},"ExternalSecret":"shop/db-pass"}',
    "secret=shop/db-root secretName=tls",
    "--tls-private-key-file=/certs/tls.key --tls-key=tls.key --token-ttl=5m --secret-name db",
    "--password=$(DB_PASSWORD)",
    "oci://registry.example.com:5000/chart@sha256:0123 registry.example.com/app:v1@sha256:0123",
    "ssh://git@git.example.com/ops.git postgres://app@db:5432/shop",
    "secrets: get, list, watch",
    "kubectl create secret generic db --from-literal=password=VALUE",
    'User "system:serviceaccount:ops:a" cannot create resource "serviceaccounts/token"',
    "password:\n  secretKeyRef:\n    name: db-root\n    key: password\nport: 1",
]


@pytest.mark.parametrize("form", [*IN_PROSE, *IN_SETTINGS])
def test_a_credential_in_text_is_hidden_and_the_lines_stay(form):
    hidden = masked(form.replace("MARK", "MARK9xQ"))
    assert "MARK" not in hidden and "9xQ" not in hidden
    assert hidden.count("\n") == form.count("\n") and masked(hidden) == hidden


@pytest.mark.parametrize("form", IN_OBJECTS)
def test_a_credential_in_an_object_is_hidden(form):
    assert "MARK" in repr(form) and "MARK" not in repr(masked_object(form))


@pytest.mark.parametrize("text", READABLE)
def test_a_diagnosis_stays_readable(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "part",
    [
        {"password": {"valueFrom": {"secretKeyRef": {"name": "db", "key": "root"}}}},
        {"credentials": {"name": "db", "key": "root"}, "existingSecret": "db-root", "secrets": ["pull-me"]},
        {"secret": {"secretName": "tls", "defaultMode": 420, "items": [{"key": "a", "path": "b"}]}},
        {"secretKey": "password", "topologyKey": "zone", "automountServiceAccountToken": True},
        {"external-secrets": {"image": "a"}, "external-secrets.io/component": "webhook", "auth": {"type": "oidc"}},
    ],
)
def test_names_of_secrets_and_of_their_keys_are_shown(part):
    assert masked_object(part) == part


@pytest.mark.parametrize("piece", ["password", "password=", 'token:"', "a:b@", "://a:", "key: [", "\\", "secret:\n "])
def test_hostile_text_takes_linear_time(piece):
    def seconds(count):
        started = time.process_time()
        masked("pass @" + piece * count)
        return time.process_time() - started

    assert seconds(40_000) < 30 * seconds(4_000) + 0.1


@pytest.mark.parametrize(
    "text", ["exceeded quota: a, requested: count/secrets=1, used: secrets=10", "--token is required"]
)
def test_a_quota_and_a_sentence_about_a_flag_stay_readable(text):
    assert masked(text) == text
