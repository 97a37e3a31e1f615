import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.ingest import merge
from streams.ingest.merge import Lane, Merge, Rows


def merging(partitions):
    merged = Merge(wait_s=1)
    merged.lanes = {number: Lane(0) for number in range(partitions)}
    return merged


def feed(lane, times, arrived_s=0, at_end=False):
    offsets = lane.position + np.arange(len(times))
    arrived, nothing = np.full(len(times), float(arrived_s)), np.full(len(times), None)
    lane.add(Rows(offsets, np.array(times, float), offsets, arrived, arrived, nothing, nothing))
    lane.position, lane.at_end = lane.position + len(times), at_end


def released(merged, now_s):
    return merged.release(now_s)[0].time.tolist()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.integers(0, 50)), min_size=1, max_size=4), st.randoms())
def test_a_backlog_comes_out_in_time_order_however_it_is_fetched(partitions, random):
    merged, out = merging(len(partitions)), []
    unread = dict(enumerate(map(sorted, partitions)))
    while unread:
        number, count = random.choice(list(unread)), random.randint(1, 9)
        times, unread[number] = unread[number][:count], unread[number][count:]
        feed(merged.lanes[number], times, at_end=not unread[number])
        if not unread[number]:
            del unread[number]
        out += released(merged, now_s=100)
        assert sum(lane.next_offset for lane in merged.lanes.values()) == len(out)
    assert out == sorted(time for times in partitions for time in times)


def test_a_row_waits_for_a_quiet_partition_but_not_for_ever():
    merged = merging(3)
    merged.lanes[2].at_end = True
    feed(merged.lanes[0], [20], arrived_s=0, at_end=True)
    assert released(merged, now_s=0.5) == []
    feed(merged.lanes[1], [10], arrived_s=0.6, at_end=True)
    assert released(merged, now_s=1) == [10, 20]


def test_ties_go_by_kafkas_timestamp_then_by_id_and_never_against_a_partitions_order():
    merged = merging(2)
    for number, (sent_ms, ids) in enumerate((([1, 1, 2], [8, 3, 1]), ([0, 1], [9, 7]))):
        offsets, zeros, ids = np.arange(len(ids)), np.zeros(len(ids)), np.array(ids)
        merged.lanes[number].add(Rows(offsets, zeros, np.array(sent_ms), ids, zeros, ids, ids))
    assert merged.release(9)[0].value.tolist() == [9, 7, 8, 3, 1]


def test_a_stray_time_neither_holds_its_partition_up_nor_lets_the_others_pass():
    merged = merging(2)
    feed(merged.lanes[0], [1, 1e9, 3, 5, 7, 9, 11, 1e9])
    feed(merged.lanes[1], range(0, 100, 2))
    assert released(merged, now_s=0) == [0, 1, 2, 3, 4, 5, 6, 7, 8, 1e9]


def test_a_full_partition_moves_on_even_if_its_times_run_backwards(monkeypatch):
    monkeypatch.setattr(merge, "HELD_ROWS", 20)
    monkeypatch.setattr(merge, "LEAST_HELD_ROWS", 1)
    merged = merging(2)
    feed(merged.lanes[0], range(16, 0, -1))
    feed(merged.lanes[1], [99])
    assert merged.full() == {0}
    assert len(released(merged, now_s=0)) == 8 and merged.full() == set()


def test_a_fault_goes_only_when_the_offset_passes_it():
    merged = merging(2)
    feed(merged.lanes[0], [5])
    merged.lanes[0].position, merged.lanes[0].faults = 2, {1: "bad"}
    assert merged.release(9)[1] == []
    merged.lanes[1].at_end = True
    assert merged.release(9)[1] == [(0, 1, "bad")]
