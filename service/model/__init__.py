"""The fitted model as plain data, and predicting from it."""
