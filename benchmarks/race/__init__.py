"""fraudstream and its peers in turn, on the same broker, messages and models.

    python -m benchmarks.race creditcard.csv handbook.parquet [SECTION...] [--only CONTENDER]...

Each run has new topics and a new process, and is timed once that has decided 2,000 transactions. A
rate is that of working off a backlog, from when it shows until the last decision does: the median
of alternating runs. Frameworks are stopped after 7 s. A latency runs from when a transaction was
due to be sent to a read_committed consumer's receipt of its decision. The command fails unless each
transaction is decided once, with the expected three scores. Latencies, scaling and the pipeline
have 3 runs at most, and Faust has one.

Peers write decisions only. Our scorer also commits alerts with reasons, state and features. Peers
score with orjson, numpy, XGBoost and ONNX Runtime, or with our code where their name ends in -own.
"""
