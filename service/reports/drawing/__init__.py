"""The plots. Each takes a `Subject`, draws on a `Canvas`, and returns its caption."""
