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
    try:
        kubernetes.client.CoreV1Api().create_namespaced_config_map(namespace, child)
    except kubernetes.client.ApiException as error:
        if error.status != 409:  # a Pod that was restarted may have got this far
            raise
    patch.status["phase"] = "Ready"
