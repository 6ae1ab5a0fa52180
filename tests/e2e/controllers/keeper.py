"""The same on kopf: one ConfigMap for each Thing."""

import os

import kopf
import kubernetes


@kopf.on.startup()
def connect(**_):
    kubernetes.config.load_incluster_config()


@kopf.on.create(os.environ["GROUP"], "v1", "things", backoff=3)
def keep(name, namespace, patch, **_):
    child = {"metadata": {"name": name}}
    kopf.append_owner_reference(child)
    kubernetes.client.CoreV1Api().create_namespaced_config_map(namespace, child)
    patch.status["phase"] = "Ready"
