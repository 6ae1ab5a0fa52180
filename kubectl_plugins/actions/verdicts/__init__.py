"""The verdict on a resource, and the root of any cause. Every command gets them here."""
