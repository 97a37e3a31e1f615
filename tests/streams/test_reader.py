from streams.reader import Reader
from tests.homes import eventually


def test_a_partition_held_at_its_end_is_seen_to_end_again_and_loses_nothing(live):
    kafka, values = live.context.kafka(), []
    place = (kafka.names.labels, 0)

    def ended():
        values.extend(record.value for record in reader.poll(0.2))
        return reader.caught_up

    live.send("labels", [b"1"])
    with Reader(kafka, {place: 0}) as reader:
        eventually(ended, 20)
        # If the end went unseen, the monitor's clock would wait for this partition for ever.
        for more in ([], [b"2", b"3"]):
            reader.hold({place})
            live.send("labels", more)
            assert not ended()
            reader.hold(set())
            eventually(ended, 20)
    assert values == [b"1", b"2", b"3"]
