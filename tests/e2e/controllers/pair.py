"""Two operators on kopf: one makes a Secret for each Password, and the other needs one for each Database."""

import json
import os

import kopf
import kubernetes

STORE = {"db/password": "example"}


@kopf.on.startup()
def connect(**_):
    kubernetes.config.load_incluster_config()


def report(patch, error=""):
    condition = {"type": "Ready", "status": str(not error), "reason": "Failed" if error else "Done", "message": error}
    patch.status["conditions"] = [condition]
    if error:
        raise kopf.TemporaryError(error, delay=30)


def fetch(spec, namespace, patch, **_):
    if spec["key"] not in STORE:
        report(patch, f"the store has no key {spec['key']}")
    secret = {"metadata": {"name": spec["secretName"]}, "stringData": {"password": STORE[spec["key"]]}}
    kopf.append_owner_reference(secret)
    kubernetes.client.CoreV1Api().create_namespaced_secret(namespace, secret)
    report(patch)


def serve(spec, namespace, patch, **_):
    try:
        kubernetes.client.CoreV1Api().read_namespaced_secret(spec["passwordSecretRef"]["name"], namespace)
    except kubernetes.client.ApiException as error:
        report(patch, json.loads(error.body)["message"])
    report(patch)


kopf.on.create(os.environ["GROUP"], "v1", os.environ["PLURAL"])(fetch if os.environ["PLURAL"] == "passwords" else serve)
