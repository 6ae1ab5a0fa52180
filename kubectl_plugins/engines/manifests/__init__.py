"""Operators that were applied as plain manifests, which includes the charts that Argo CD renders."""
