import threading
import time

import pytest

from boxsift import cores


@pytest.mark.parametrize("count", [0, 1, 5, 3000])
def test_answers_come_in_order(count, monkeypatch):
    monkeypatch.setattr(cores, "core_count", lambda: 4)
    assert cores.for_each("Squares", lambda n: n * n, range(count)) == [n * n for n in range(count)]


def test_a_failure_leaves_the_waiting_jobs_undone(monkeypatch):
    monkeypatch.setattr(cores, "core_count", lambda: 4)
    threads = []

    def job(number):
        threads.append(threading.get_ident())
        time.sleep(0.002)
        return 1 / number

    with pytest.raises(ZeroDivisionError):
        list(cores.on_all_cores(job, range(5000), most=2))
    assert len(threads) < 5000 and len(set(threads)) <= 2
