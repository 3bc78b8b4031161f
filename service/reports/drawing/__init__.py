"""The plots. Each takes a `Subject`, draws on a `Sheet`, and returns its caption."""
