"""The command-line client. It knows the service only through HTTP."""
