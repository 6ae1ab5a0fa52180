"""The findings about a HelmRelease, a Kustomization or an Application."""

from kubectl_plugins.model.codes import Cause, warning
from kubectl_plugins.model.finding import Severity, State

OWNER_FAILING = Cause("OwnerFailing", "its GitOps owner fails", retried=True)
OWNER_GAVE_UP = Cause("OwnerGaveUp", "its GitOps owner has given up", State.FAILED)
OWNER_SUSPENDED = Cause("OwnerSuspended", "its GitOps owner is suspended")
OWNER_WAITS = Cause("OwnerWaits", "its GitOps owner is not done", State.PROGRESSING, Severity.INFO)
SOURCE_UNAVAILABLE = Cause("SourceUnavailable", "its source cannot be fetched", retried=True)
GIT_IS_AHEAD = Cause("GitIsAhead", "Git is ahead")
SHARED_OBJECT = warning("OwnersShareObject", "two Applications share an object")
OWNER_WOULD_UNDO = Cause("OwnerWouldUndo", "Flux or Argo CD would undo it", State.REFUSED)
