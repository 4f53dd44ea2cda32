"""Whatever is raised inside next(), the same iterator and the state go on without losing or repeating a batch."""

import contextlib
import itertools
import signal
import sys

import pytest
from support import order_of, run_python, script_of

import rasterfeed
from rasterfeed import DataLoader

KEYS = ["frame_index"]


@contextlib.contextmanager
def interrupt_at_line(number):
    """Raises KeyboardInterrupt before that line of all which rasterfeed runs, as Ctrl-C could."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(rasterfeed.__path__[0]):
            return None
        if event == "line" and next(lines) == number:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


def add_100_in_place(batch):
    batch["frame_index"] += 100
    return batch


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("given", [0, 1])
@pytest.mark.parametrize("sampled", [False, True])
def test_an_interrupt_at_any_line_loses_nothing(torch, frames, sampled, given):
    dataset = frames(12)
    order = {"sampler": torch.utils.data.RandomSampler(dataset)} if sampled else {"shuffle": True}
    loader = DataLoader(dataset, 2, keys=KEYS, num_workers=1, prefetch_factor=1, transform=add_100_in_place, **order)
    list(loader)
    for line in itertools.count():
        batches = iter(loader)
        seen = order_of(itertools.islice(batches, given))
        try:
            with interrupt_at_line(line):
                next(batches)
        except KeyboardInterrupt:
            assert sorted(seen + order_of(batches)) == list(range(100, 112)), line
            assert loader.state_dict()["epoch"] == line + 1
        else:
            break
    assert line > 10


@pytest.fixture
def interrupt_once():
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    calls = itertools.count()
    yield lambda at: next(calls) == at and signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, before)


def read_through_one_interrupt(loader):
    batches, seen = iter(loader), []
    with pytest.raises(KeyboardInterrupt):
        for batch in batches:
            seen += order_of([batch])
    state = loader.state_dict()
    rest = order_of(batches)
    loader.load_state_dict(state)
    assert order_of(loader) == rest
    return seen + rest


def test_a_batch_whose_transform_was_interrupted_is_drawn_again(frames, interrupt_once):
    def transform(batch):
        add_100_in_place(batch)
        interrupt_once(2)
        return batch

    assert read_through_one_interrupt(DataLoader(frames(8), 2, transform=transform)) == list(range(100, 108))


def test_a_sampler_that_was_interrupted_runs_again(frames, interrupt_once):
    class Sampler:
        def __iter__(self):
            for index in range(12):
                interrupt_once(9)
                yield index

    assert read_through_one_interrupt(DataLoader(frames(12), 2, sampler=Sampler(), prefetch_factor=1)) == [*range(12)]


def test_an_interrupted_generator_is_not_taken_for_the_epochs_end(frames, interrupt_once):
    batches = iter(DataLoader(frames(12), 2, sampler=(index for index in range(12) if not interrupt_once(3))))
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    with pytest.raises(RuntimeError, match="cannot run again"):
        next(batches)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bad, error", [([99], IndexError), ([], ValueError), ([0.5], TypeError), ([7], KeyError)])
def test_a_samplers_bad_batch_has_its_turn_and_the_state_goes_on_after_it(frames, bad, error):
    def make():
        return DataLoader(frames(8), batch_sampler=[[0], bad, [2], [3], [4]], keys=KEYS, transform=refuse_7)

    def refuse_7(batch):
        return {}["seven"] if 7 in batch["frame_index"] else batch

    loader, resumed = make(), make()
    batches = iter(loader)
    next(batches)
    with pytest.raises(error):
        next(batches)
    assert order_of([next(batches)]) == [2]
    resumed.load_state_dict(loader.state_dict())
    assert order_of(resumed) == order_of(batches) == [3, 4]


@pytest.mark.parametrize("where", ["transform=doze", "sampler=map(doze, range(4))"])
def test_a_daemon_thread_inside_next_lets_the_program_end(town, where):
    code = f"""
        import threading
        inside = threading.Event()

        def doze(_):
            inside.set()
            while True:
                time.sleep(0.001)

        class SlowToEnd:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)  # The thread wakes while the interpreter shuts down.

        sys.modules["slow_to_end"] = SlowToEnd()
        threading.Thread(target=list, args=[rasterfeed.DataLoader(frames(4), {where})], daemon=True).start()
        assert inside.wait(100)
    """
    assert run_python("-c", script_of(town, code, with_torch=False)).stderr == ""
