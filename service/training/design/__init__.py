"""The plan's rows, dealt into folds and spread over slots."""
