import io

from omni_config.logs import lines
from omni_config.logs.reader import read_starts
from tests.omni_config.diagnosis.logs import READY, answered, launching, loaded, logged, opening, raised, stage, text_of


def starts_of(*parts):
    return list(read_starts(io.StringIO(text_of(*parts), newline="")))


def test_each_stage_has_its_own_figures():
    ranks = [
        logged(f"Worker_TP{rank} pid=3{rank}", f"Model loading took {4 - rank} GiB and 1 seconds") for rank in (0, 1)
    ]
    first = [launching(0), *loaded(0, 59.5, 7.42, 81040, 32768)]
    (start,) = starts_of(opening("org/m", "0.28.1", 2, api_key="k", port=1), first, launching(1, "1,2"), ranks, READY)
    assert (start.release, start.model, start.arguments) == ("0.28.0", "org/m", {"model": "org/m", "port": 1})
    figures = {name: figure.value for name, figure in start.stages[0].figures.items()}
    assert figures == {
        "weights_gib": 59.5,
        "load_seconds": 20.5,
        "cache_gib": 7.42,
        "cache_tokens": 81040,
        "request_tokens": 32768,
    }
    assert (start.stages[1].value("weights_gib"), start.stages[1].devices, start.ready_line) == (4, ("1", "2"), 12)


def test_starts_are_told_apart_in_each_container():
    one, other = ([f"{name}  | {line}" for line in [*opening(name), READY]] for name in ("a-1", "b-1"))
    starts = starts_of([line for pair in zip(one, other, strict=True) for line in pair], one)
    assert sorted((it.first_line, it.origin, it.model) for it in starts) == [
        (1, *["a-1"] * 2),
        (2, *["b-1"] * 2),
        (9, *["a-1"] * 2),
    ]


def test_a_message_on_the_line_of_a_progress_bar():
    bar = f"({stage(0)})  10%|#   | 1/10 [00:01<00:09]\r 20%|##  | 2/10 [00:02<00:08, 1.00it/s]"
    (start,) = starts_of(opening(stages=2), bar + logged(stage(1), "KeyError: 'x'", "ERROR"))
    assert [(it.line, it.stage) for it in start.events if it.is_exception] == [(4, 1)]


def test_line_numbers_hold_across_chunks_and_endless_lines(monkeypatch):
    monkeypatch.setattr(lines, "_CHUNK", 1000)
    (start,) = starts_of(opening(), "\r 1%|" * 50_000, [answered(200)] * 100, raised(stage(0), "KeyError: 'x'"))
    assert start.events[-1].line == 108


def test_a_flood_of_errors_keeps_the_first_and_the_last():
    flood = [
        logged(stage(0), f"KeyError: {''.join(chr(103 + int(it)) for it in str(n))}", "ERROR") for n in range(5000)
    ]
    (start,) = starts_of(flood)
    assert (len(start.events), start.events[0].line, start.events[-1].line) == (1000, 1, 5000)
