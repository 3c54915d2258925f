import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np

from unstained import Specimen
from unstained.imaging.threads import in_order, keep_to_one_core
from unstained.model.registry import make_recipe
from unstained.model.workers import held_to
from unstained.thg import phantom


def test_results_keep_their_order_and_an_endless_supply_is_not_read_ahead():
    supply, both = count(), threading.Barrier(2, timeout=60)

    def square(number):
        if number < 2:
            both.wait()
        return number**2

    with held_to(2):
        assert list(islice(in_order(square, supply), 10)) == [number**2 for number in range(10)]
    assert next(supply) < 20


def test_held_to_one_thread_it_starts_no_other():
    with held_to(1):
        assert set(in_order(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}


def test_a_background_thread_starts_no_other():
    def threads_used():
        return {threading.get_ident(), *in_order(lambda _: threading.get_ident(), range(9))}

    with held_to(2), ThreadPoolExecutor(1, initializer=keep_to_one_core) as background:
        assert len(background.submit(threads_used).result()) == 1
        assert len(threads_used()) > 1


def test_threads_change_no_field():
    specimen = Specimen("", (phantom.frame(phantom.Tissue.TUMOUR, np.random.default_rng(0), (800, 800)),))
    recipe, values = make_recipe("thg", settings={"field_um": 128}), []
    for threads in (1, 3):
        with held_to(threads):
            values.append(np.concatenate([batch.values for batch in recipe.prepare(specimen)]))
    assert len(values[0]) == 9
    np.testing.assert_array_equal(*values)
