"""The cluster that the trials run on, and the commands that a user would type there."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from kubectl_plugins import connect
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query


class Lab:
    def __init__(self, context, kubeconfig=None):
        self.cluster = connect(context=context, kubeconfig=kubeconfig)
        self._flags = ["--context", context, *(["--kubeconfig", str(kubeconfig)] if kubeconfig else [])]
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._environment = os.environ | {"PATH": path, "KUBE_EDITOR": "cat"}

    def kubectl(self, verb, *words, objects=(), check=False):
        given = "\n".join(map(json.dumps, objects))
        command = ["kubectl", verb, *words, *self._flags, *(["-f", "-"] if objects else [])]
        done = subprocess.run(command, input=given, env=self._environment, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(f"{' '.join(command)}: {done.stderr}")
        return done

    def report(self, *words):
        return Obj(json.loads(self.kubectl("op-status", *words, "-o=json").stdout or "{}"))

    def paste(self, command):
        done = subprocess.run(command, shell=True, input="", env=self._environment, capture_output=True, text=True)
        return done.stdout + done.stderr

    def list(self, kind, namespace=None):
        return list(self.cluster.fetch(Query(kind, namespace, with_managers=True)))


def within(seconds, holds):
    """Whether it comes to hold in that time."""
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(2)
    return True
