"""Who controls a CRD, what an object owns, and who else may control the same resources. Pure."""
