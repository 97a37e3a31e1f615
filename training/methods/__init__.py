"""The steps of the published methods. `training.steps` gives them their names."""
