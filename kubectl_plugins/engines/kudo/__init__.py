"""KUDO: packages become OperatorVersions, and an Instance runs their plans."""
