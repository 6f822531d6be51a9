"""The verdict: plain words first, then figures."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

Section = tuple[dict[str, Any], list[tuple[str, str]]]
"""More figures for a verdict, and its rows for them."""
Kind = Literal["exact", "measured", "estimated", "none"]


@dataclass(frozen=True, repr=False)
class Verdict:
    """How right a policy is. Each of ``figures`` can also be read as an attribute.

    ``kind`` says what stands behind it: a model (exact), fresh episodes in a simulator (measured),
    or a log (estimated). An unfinished run has none.
    """

    kind: Kind
    outcome: str  # a word or two, such as "optimal" or "better"
    summary: str
    figures: Mapping[str, Any] = field(default_factory=dict)  # numbers, in the user's own terms
    rows: Sequence[tuple[str, str]] = ()  # the figures in words: (label, text)
    notes: Sequence[str] = ()  # assumptions and cautions

    def __getattr__(self, name: str) -> Any:
        figures = vars(self).get("figures", {})
        if name not in figures:
            raise AttributeError(f"This verdict has no {name!r}; it has {', '.join(figures)}.")
        return figures[name]

    def _repr_html_(self) -> str:
        from q_learning.views.notebook import result_html

        return result_html(self)

    def __repr__(self) -> str:
        return f"Verdict({self.kind}: {self.summary})"

    def __str__(self) -> str:
        width = max((len(label) for label, _ in self.rows), default=0)
        rows = [f"  {label:{width}}  {text}" for label, text in self.rows]
        return "\n".join([f"{self.kind.capitalize()} verdict. {self.summary}", *rows, *self.notes])

    def extended(
        self,
        figures: Mapping[str, Any],
        rows: Sequence[tuple[str, str]] = (),
        notes: Sequence[str] = (),
    ) -> "Verdict":
        """This verdict with more figures, rows and notes."""
        return replace(
            self,
            figures={**self.figures, **figures},
            rows=(*self.rows, *rows),
            notes=(*self.notes, *notes),
        )

    def as_dict(self) -> dict[str, Any]:
        """The keys that ``--json`` prints."""
        head = {"verdict": self.outcome, "verdict_kind": self.kind, "summary": self.summary}
        return {**head, **self.figures, "notes": list(self.notes)}

    def record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Verdict":
        figures = {k: tuple(v) if isinstance(v, list) else v for k, v in record["figures"].items()}
        rows = tuple(map(tuple, record["rows"]))
        return cls(
            record["kind"],
            record["outcome"],
            record["summary"],
            figures,
            rows,
            tuple(record["notes"]),
        )


def unfinished(steps: int) -> Verdict:
    """What a checkpoint carries in place of a verdict."""
    summary = f"Training stopped at step {steps:,}, before its verdict. Resume it, or evaluate it."
    return Verdict("none", "unfinished", summary, {"steps": steps})
