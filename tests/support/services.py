"""Real Kafka and real Ollama, started by the tests."""
