import numpy as np
import pytest

from models.window_log import KEPT_STEPS, PAGE_ROWS, WindowLog, row_dtype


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
        sizes.append((len(log.rows), len(log.steps) // KEPT_STEPS))
    assert log.end - log.start >= 5000
    assert np.max(sizes) < 30_000


@pytest.mark.parametrize("strays", [slice(None, None, 100), slice(6 * PAGE_ROWS, 8 * PAGE_ROWS)])
@pytest.mark.parametrize("stray_time", [1e9, -1e9])
def test_stray_times_neither_expire_live_rows_nor_hold_up_expiry(strays, stray_time):
    times = np.arange(100.0 * PAGE_ROWS)
    times[strays] = stray_time
    log = WindowLog(1, keep_s=20 * PAGE_ROWS)
    for page in np.split(times, 100):
        log.append(rows(page, cards=1))
        assert min(log.end, 20 * PAGE_ROWS) <= log.end - log.start < 30 * PAGE_ROWS


def test_a_log_starts_only_at_a_page():
    with pytest.raises(ValueError, match="multiple of 1024"):
        WindowLog(1, keep_s=1, start=5)
