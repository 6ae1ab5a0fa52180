"""The kinds of operator project: how each is recognised, built and started."""
