"""Finds operators that no engine has a record of, by what their accounts may do to custom resources. Pure."""
