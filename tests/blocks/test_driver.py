import operator
import threading

import numpy as np
import pytest

from visfa_gpu.blocks import Derived, Kept, Source, map_blocks, reduce_blocks, reporting_to, take_rows
from visfa_gpu.device import in_parallel, is_host, to_host


class Counting:
    def __init__(self, size):
        self.shape, self.reads = (size,), []

    def read(self, start, stop):
        self.reads.append(start)
        return np.arange(start, stop)


@pytest.mark.parametrize("concurrent", [False, True])
def test_blocks_arrive_in_order_on_the_device(device, concurrent):
    source = Source({"row": np.arange(103)}, 10, device)
    blocks = list(map_blocks(lambda block: block["row"], source, concurrent=concurrent))
    assert all(is_host(block) == (device == "cpu") for block in blocks)
    np.testing.assert_array_equal(np.concatenate([to_host(block) for block in blocks]), np.arange(103))


@pytest.mark.parametrize("concurrent", [False, True])
def test_only_a_few_blocks_are_read_ahead(concurrent):
    rows = Counting(1000)
    for done, _ in enumerate(map_blocks(len, Source({"row": rows}, 10), concurrent=concurrent), 1):
        assert len(rows.reads) <= done + 8


def test_an_error_stops_the_work_and_leaves_no_thread():
    rows = Counting(1000)
    with pytest.raises(ZeroDivisionError):
        reduce_blocks(lambda block: 1 / (block.start - 30), operator.add, Source({"row": rows}, 10))
    assert len(rows.reads) < 20
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("visfa-blocks")]


def test_taking_rows_reads_only_their_blocks(device):
    rows = Counting(100)
    taken = take_rows(Source({"row": rows}, 10, device), np.array([3, 4, 57, 99]))
    assert to_host(taken["row"]).tolist() == [3, 4, 57, 99] and sorted(rows.reads) == [0, 50, 90]


def test_kept_rows_are_derived_once():
    rows = Counting(30)
    doubled = Kept(Derived(lambda block: 2 * block["row"], Source({"row": rows}, 10), (30,)), "cpu")
    for _ in range(2):
        assert reduce_blocks(lambda block: block["x"].sum(), operator.add, Source({"x": doubled}, 10)) == 870
    assert len(rows.reads) == 3


def test_progress_reaches_a_listener():
    heard = []
    with reporting_to(lambda *news: heard.append(news)):
        list(map_blocks(len, Source({"row": np.arange(25)}, 10), label="Counting"))
    assert heard == [("Counting", 10, 25), ("Counting", 20, 25), ("Counting", 25, 25)]


def test_nested_parallel_work_covers_each_item_once():
    def outer(start, stop):
        return sum(in_parallel(lambda a, b: list(range(start + a, start + b)), stop - start), [])  # noqa: RUF017

    assert [item for part in in_parallel(outer, 101) for item in part] == list(range(101))


class OutOfMemoryError(MemoryError):
    pass


@pytest.mark.parametrize("concurrent", [False, True])
def test_work_goes_on_in_smaller_blocks_when_the_gpu_is_full(device, concurrent):
    class Cramped(Counting):
        def read(self, start, stop):
            if stop - start > 20:
                raise OutOfMemoryError
            return super().read(start, stop)

    def work(block):
        if len(block) > 7:
            raise OutOfMemoryError
        return to_host(block["row"])

    source = Source({"row": Kept(Cramped(110), device)}, 50, device)
    np.testing.assert_array_equal(
        np.concatenate(list(map_blocks(work, source, concurrent=concurrent))), range(110)
    )


def test_a_full_gpu_gives_up_what_was_kept_and_a_row_that_never_fits_is_an_error(device):
    def work(block):
        raise OutOfMemoryError

    rows = Counting(4)
    kept = Kept(rows, device)
    with pytest.raises(OutOfMemoryError):
        list(map_blocks(work, Source({"row": kept}, 4, device)))
    rows.reads.clear()
    kept.read(0, 4)
    assert rows.reads == ([0] if device == "cuda" else [])
