"""The verdict on an operator of OLM v1. Pure."""
