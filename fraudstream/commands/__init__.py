"""One module for each command or group. Heavy imports stay inside the commands."""
