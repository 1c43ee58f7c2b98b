"""The reference workload run over strategies and seeds, beside a published study of it."""
