"""Recipes, evaluation, the ledger and the promotion gate."""
