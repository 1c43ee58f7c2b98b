"""The reference workload: six agents that handle an IT incident."""
