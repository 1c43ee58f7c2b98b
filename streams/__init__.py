"""Events, the log that carries them, and the folds that turn them into decisions."""
