"""The service that keeps the ledger and watches for drift."""
