"""The gate: effects in; their consequences, and the steps or the refusal that those call for, out."""
