"""Kubeconfig, credentials, requests, watches and snapshots. The only importer of `kubernetes`."""
