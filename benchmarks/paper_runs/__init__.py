"""The runs behind docs/papers.md. benchmarks/papers.py starts them and prints the tables."""
