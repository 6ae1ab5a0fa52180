"""The line that shows that a slow command is alive."""

import time

import pytest

from kubectl_plugins.terminal import narration, ticker


@pytest.mark.parametrize("is_terminal", [True, False])
def test_it_shows_only_on_a_terminal_and_is_wiped_before_other_text(is_terminal, monkeypatch, capsys):
    monkeypatch.setattr(ticker, "takes_escapes", lambda _: is_terminal)
    monkeypatch.setattr(ticker, "_SECONDS_OF_SILENCE", 0.01)
    monkeypatch.setattr(ticker, "_TICK", 0.01)
    with ticker.ticking():
        time.sleep(0.5)
        narration.note("news")
    said = capsys.readouterr().err
    assert ("working: " in said, "\r\x1b[Knews" in said, "news" in said) == (is_terminal, is_terminal, True)
