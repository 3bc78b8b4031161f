"""The computing that routes hand to a lane, so that it never holds up the event loop."""
