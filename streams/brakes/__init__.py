"""The folds behind approvals, budgets and the kill switch."""
