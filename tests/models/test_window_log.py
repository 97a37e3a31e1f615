import numpy as np

from models.window_log import PAGE_ROWS, WindowLog, row_dtype


def rows(times, cards):
    made = np.zeros(len(times), row_dtype(1))
    made["time"], made["card"] = times, cards
    return made


def test_idle_cards_expire_so_memory_stays_flat():
    log = WindowLog(1, keep_s=5000)
    sizes = []
    for first in range(1, 200_000, 500):
        numbers = np.arange(first, first + 500)
        log.append(rows(numbers, cards=numbers))
        sizes.append((len(log.rows), len(log._latest)))
    assert log.end - log.start >= 5000
    assert np.max(sizes) < 20_000


def test_a_stray_future_time_expires_nothing():
    times = np.arange(8.0 * PAGE_ROWS)
    times[::100] = 1e9
    log = WindowLog(1, keep_s=1e5)
    log.append(rows(times, cards=1))
    assert log.start == 0
