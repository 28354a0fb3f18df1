import pytest

from gpubench.agent.jobs.streaming import Lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("50%\rFAILED case 3\n", ["50%", "FAILED case 3"]),
        ("one\n\ntwo\nlast", ["one", "", "two", "last"]),
        ("a\r\n\r\nb\r\r\n", ["a", "", "b"]),
        ("\r1%\r2%\n\nlast", ["1%", "2%", "", "last"]),
    ],
)
def test_each_drawing_is_a_line_wherever_the_text_is_cut(text, expected):
    for cut in range(len(text) + 1):
        found = []
        lines = Lines(found.append)
        lines(text[:cut])
        lines(text[cut:])
        lines.flush()
        assert found == expected
