"""Users' files, and their replay in time order."""
