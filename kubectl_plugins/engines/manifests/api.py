"""Plain manifests have no API of their own."""

NAME = "manifests"
