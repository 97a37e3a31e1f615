from fraudstream.dashboard import alert_queue


def test_a_later_chargeback_replaces_an_analysts_verdict(monkeypatch):
    queue = alert_queue.AlertQueue()
    queue.note_sent("a", False)
    queue.learn({"a": True})
    assert queue.verdict("a") == "genuine"
    monkeypatch.setattr(alert_queue, "SENT_HOLD_S", -1)
    queue.learn({"a": True})
    assert queue.verdict("a") == "fraud"
