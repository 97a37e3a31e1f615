from streams import catching_up
from streams.catching_up import await_ledger


def test_it_returns_once_all_that_was_sent_is_in_the_ledger(live, cards_file, monkeypatch):
    kafka, ledger = live.context.kafka(), live.context.ledger(live.context.store.schema())
    (sent,) = live.json("replay", cards_file, "--from", "2025-01-30", "--speed", "max")
    monkeypatch.setattr(catching_up, "PATIENCE_S", 0.1)
    assert not await_ledger(kafka, ledger)
    monkeypatch.setattr(catching_up, "PATIENCE_S", 120)
    live.serve("scorer", "monitor")
    assert await_ledger(kafka, ledger)
    assert len(ledger.entries()) == sent["transactions"]
