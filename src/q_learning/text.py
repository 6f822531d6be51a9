"""Numbers and users' values as messages, verdicts and views print them."""

import difflib
from collections.abc import Iterable, Sequence

# What papers and other libraries call our settings and methods.
ELSEWHERE = {
    "lr": "learning_rate",
    "discount": "gamma",
    "total_timesteps": "steps",
    "buffer_size": "replay_size",
    "learning_starts": "warmup_steps",
    "target_update_interval": "target_period",
    "tau": "target_rate",
    "net_arch": "hidden",
    "ddqn": "double-dqn",
}


def number(value: float) -> str:
    """A figure to four decimals, or with an exponent where those would hide it."""
    if value and not 1e-3 <= abs(value) < 1e12:
        return f"{value:.3g}"
    return f"{value + 0.0:,.4f}".rstrip("0").rstrip(".")


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def shown(value: object) -> str:
    """A user's value as a message quotes it: short, and with no control characters."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"


def listed(labels: Sequence[object], count: int | None = None) -> str:
    """The first few of ``count`` labels."""
    count = len(labels) if count is None else count
    more = f" and {count - 10:,} more" if count > 10 else ""
    return ", ".join(map(shown, labels[:10])) + more


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return `` Did you mean 'x'?`` for the known word nearest to ``word``, or nothing."""
    known = list(known)
    close = difflib.get_close_matches(word, known, n=1)
    close = [ELSEWHERE[word]] if ELSEWHERE.get(word) in known else close
    return f" Did you mean {close[0]!r}?" if close else ""


def printable(text: object) -> str:
    """``text`` with each control character spelled out, so that none steers or reorders output."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
