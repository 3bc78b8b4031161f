"""How columns become terms. Each kind has a `Feature` for fitting, and an `Effect` that a model predicts with."""
