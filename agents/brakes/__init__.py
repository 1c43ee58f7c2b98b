"""The agent's side of guards and approvals."""
