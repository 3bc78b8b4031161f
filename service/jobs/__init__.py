"""The queue, the worker and its child processes."""
