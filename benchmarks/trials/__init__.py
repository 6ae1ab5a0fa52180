"""Injects faults whose truth is known, and scores what op-status says of them."""
