import itertools
from pathlib import Path

import pytest
from support import eventually, shell

import stockade


def test_each_line_is_answered_with_a_result_or_a_refusal():
    Path("sub").mkdir()
    lines = [
        shell("a", "cat in", files={"in": b"\xff"}, workspace=Path("sub")),
        '\ufeff{"id": 2, "arm": {"program": {"path": "true"}}}\r\n',
        "\n",
        b"{",
        shell("c", "true", stdin=object()),
        shell("d", "true", timeout_ms=61_000),
    ]
    answers = sorted(stockade.batch(lines, timeout=60), key=lambda answer: answer.line)
    assert [(each.line, each.id) for each in answers] == [
        (1, "a"),
        (2, 2),
        (4, None),
        (5, "c"),
        (6, "d"),
    ]
    assert answers[0].stdout_bytes == b"\xff" and answers[1].success
    codes = [each.to_dict()["error"]["code"] for each in answers[2:]]
    assert codes == ["E_INVALID_ARGS", "E_INVALID_ARGS", "E_SANDBOX_DENIED"]
    assert stockade.drafts() == []


def test_lines_are_taken_as_they_are_needed_and_closing_ends_the_rest(waiter):
    ids = itertools.count()
    lines = (shell(id, "true" if id else waiter.line) for id in ids)
    answers = stockade.batch(lines, jobs=2, write=waiter.directory)
    assert [next(answers).id for _ in range(3)] == [1, 2, 3]
    eventually(waiter.alive)
    answers.close()
    assert waiter.alive() == [] and next(ids) == 4


def test_what_would_refuse_every_line_is_raised_at_once():
    with pytest.raises(stockade.UnenforceableError):
        stockade.batch([], write=".", require="filesystem")
    for lines, options in (([], {"jobs": 0}), ("lines.jsonl", {})):
        with pytest.raises(stockade.InvalidArgsError):
            stockade.batch(lines, **options)


def test_a_line_takes_any_input_and_an_interactor(outside):
    (outside / "in").write_text("abc")
    size = "stat -Lc %s /dev/stdin"
    other = {"arm": {"shell": {"text": "echo 1; cat >&2"}}}
    with (outside / "in").open("rb") as opened:
        inputs = [b"\xff", outside / "in", opened]
        lines = [shell(n, size, stdin=given) for n, given in enumerate(inputs)]
        lines.append(shell(3, "read n; echo $n$n", interactor=other))
        answers = list(stockade.batch(lines, jobs=1))
    assert [each.stdout for each in answers] == ["1\n", "3\n", "3\n", None]
    assert answers[3].interactor.stderr == "11\n" and answers[0].interactor is None


def test_a_batch_hides_the_file_of_its_lines():
    Path("lines").write_text('{"id": 1, "arm": {"shell": {"text": "ls"}}}')
    with open("lines") as lines:
        assert [each.stdout for each in stockade.batch(lines)] == [""]
    assert [each.stdout for each in stockade.batch([Path("lines").read_text()])] == ["lines\n"]
