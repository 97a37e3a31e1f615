import pytest
from confluent_kafka import KafkaError, KafkaException

from streams.scorer.ownership import ATTEMPTS, Ownership

FENCED = KafkaException(KafkaError(KafkaError._FENCED, "fenced"))


def from_a_callback(cause):
    error = SystemError("returned a result with an exception set")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize("error", [FENCED, from_a_callback(FENCED)])
def test_only_repeated_failures_of_kafka_end_a_scorer(error):
    ownership = Ownership(None, None, None)
    for _ in range(ATTEMPTS):
        assert ownership.failure is None
        ownership.set_back(0, error)
    assert "was interrupted: fenced" in str(ownership.failure)


def test_any_other_failure_ends_it_at_once():
    ownership, error = Ownership(None, None, None), from_a_callback(ValueError())
    ownership.set_back(0, error)
    assert ownership.failure is error
