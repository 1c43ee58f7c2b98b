"""The audit trail: a hash chain over what happened in every run."""
