"""The verdict on an OLM operator, with a module for each link of its chain. Pure."""
