"""Turn a finished search into the model, its details and its summary."""
