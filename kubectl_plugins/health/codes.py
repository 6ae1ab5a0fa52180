"""The findings of the checks that every engine shares."""

from __future__ import annotations

from kubectl_plugins.model.codes import Cause

IMAGE_PULL_FAILED = Cause("ImagePullFailed", "image cannot be pulled", retried=True)
CRASH_LOOP = Cause("CrashLoop", "keeps crashing", retried=True)
OUT_OF_MEMORY = Cause("OutOfMemory", "out of memory", retried=True)
UNSCHEDULABLE = Cause("Unschedulable", "no node fits", retried=True)
MISSING_CONFIG = Cause("MissingSecretOrConfigMap", "missing Secret or ConfigMap")
CANNOT_START = Cause("ContainerCannotStart", "container cannot start", retried=True)
PODS_REFUSED = Cause("PodsRefused", "pods refused")
ROLLOUT_STALLED = Cause("RolloutStalled", "rollout stalled")
SCALED_TO_ZERO = Cause("ScaledToZero", "scaled to zero")
