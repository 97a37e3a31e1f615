"""Topics, messages and the services that run on them."""
