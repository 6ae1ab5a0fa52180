"""Restarts an Ansible operator without making new work wait behind every old resource."""
