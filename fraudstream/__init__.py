"""The command line, settings, the supervisor and the local broker."""
