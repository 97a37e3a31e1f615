"""The web page that an analyst keeps open, and what it reads."""
