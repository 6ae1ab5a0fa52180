"""Flux and Argo CD, as owners above an engine: their state, and what they mean for a fix."""
