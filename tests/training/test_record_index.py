import numpy as np
import pytest

from training.record_index import ABSENT, KeyIndex, TimeQueue

RECORD = np.dtype([("time", "f8"), ("key", "u8"), ("serial", "i4")])


@pytest.mark.parametrize("seed", range(5))
def test_an_index_holds_what_a_dict_would_even_if_the_time_to_forget_goes_back(seed):
    random, index, times = np.random.default_rng(seed), KeyIndex(RECORD), {}
    known = np.append(random.integers(0, 2**64, 3000, np.uint64), np.arange(50, dtype=np.uint64))
    for step in range(200):
        keys = np.unique(random.choice(known, random.integers(0, 80)))
        places = index.claim(keys)
        new = np.array([key not in times for key in keys.tolist()], bool)
        assert (index.records["serial"][places] == ~new).all()
        fresh = step - random.integers(0, 40, new.sum())
        index.records["time"][places[new]], index.records["serial"][places] = fresh, 1
        times |= dict(zip(keys[new].tolist(), fresh.tolist(), strict=True))
        if random.random() < 0.2:
            index.forget(before := step - random.integers(5, 40))
            times = {key: time for key, time in times.items() if time >= before}
        places = index.find(known)
        found = known[places != ABSENT].tolist(), index.records["time"][places[places != ABSENT]]
        assert dict(zip(*found, strict=True)) == times


def test_forgotten_records_give_their_room_back():
    index = KeyIndex(RECORD)
    for step in range(300):
        places = index.claim(np.arange(100 * step, 100 * step + 100, dtype=np.uint64))
        index.records["time"][places] = step
        index.forget(step - 10)
    assert len(index.records) < 2000


@pytest.mark.parametrize("distinct_times", [2, 40, 5000])
def test_a_queue_gives_records_by_time_then_key_then_arrival(distinct_times):
    random, queue, records = np.random.default_rng(0), TimeQueue(RECORD), np.zeros(3000, RECORD)
    records["time"], records["key"] = random.integers(0, [[distinct_times], [300]], (2, 3000))
    records["serial"] = np.arange(3000)
    for part in np.array_split(records, 7):
        queue.push(part)
    popped = queue.pop(distinct_times / 2).tolist()
    assert len(queue) == 3000 - len(popped)
    assert popped + queue.pop(np.inf).tolist() == sorted(records.tolist())
