"""The service that decides on every transaction, exactly once."""
