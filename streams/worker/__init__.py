"""The Faust shell around the folds. Only a worker process imports this."""
