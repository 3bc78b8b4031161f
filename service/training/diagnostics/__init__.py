"""What the chosen model is worth: its metrics, residuals and warnings."""
