"""Scores from OpenTelemetry: the event `gen_ai.evaluation.result`, over OTLP/HTTP."""
