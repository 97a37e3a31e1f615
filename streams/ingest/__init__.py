"""The service that turns a team's own topic into transactions or labels, exactly once."""
