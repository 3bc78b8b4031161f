"""What a model's numbers come to, in plain words, and beside two yardsticks."""

from dataclasses import dataclass

from service.model.summary import Metrics
from service.reports.subject import Subject
from service.reports.wording import counted, number, score, shortened
from service.schema import Notice

_ROWS = {"test": "Test rows", "cv": "Cross-validation", "train": "Training rows"}
_DOUBTS = {
    "possible_leak": "Suspiciously good: the columns may give the target away.",
    "no_better_than_mean": "No clear gain over predicting the mean.",
    "few_rows_dominate": "A few rows make most of the error, so the figures below say little about the others.",
}
_ALIKE = 0.01  # Errors within this share of each other are called the same.


@dataclass
class Comparison:
    rows: str
    model: Metrics
    least_squares: Metrics | None
    mean: Metrics | None

    @property
    def round_off(self) -> float:
        """An error below this, as of least squares on a wide table, is an exact fit."""
        return 1e-8 * self.mean.rmse if self.mean and self.mean.rmse else 0.0


@dataclass
class Verdict:
    headline: str
    is_doubtful: bool
    explanation: str


def comparisons(subject: Subject) -> list[Comparison]:
    """On each set of rows that the job had, the most trustworthy first."""
    details, found = subject.details, []
    for rows, name in _ROWS.items():
        if own := getattr(subject.summary.metrics, rows):
            others = (details.least_squares or {}).get(rows), details.baseline[rows]
            found.append(Comparison(name, own, *(Metrics(**other) if other else None for other in others)))
    return found


def verdict(subject: Subject) -> Verdict:
    """Every judgement comes from the model's warnings, so that the page and the JSON agree."""
    summary, best = subject.summary, comparisons(subject)[0]
    codes = {warning.code for warning in summary.warnings}
    doubt = next((words for code, words in _DOUBTS.items() if code in codes), None)
    if not doubt and not summary.metrics.cv and not summary.metrics.test:
        doubt = "Not validated: how well the model predicts new rows is unknown."
    return Verdict(doubt or _explained(subject, best.model.r2), bool(doubt), _explanation(subject, best))


def _explained(subject: Subject, r2: float | None) -> str:
    is_by_fold = subject.has_r2_by_fold and not subject.summary.metrics.test
    where = "within a validation fold, on average" if is_by_fold else "in held-out rows"
    if r2 is None:
        return "R² is undefined on these held-out rows, so judge the model by its error."
    if r2 < 0.005:
        return f"R² is {score(r2)} {where}."
    share = "over 99%" if r2 > 0.99 else f"{r2:.0%}"
    return f"The model explains {share} of the variance of {shortened(subject.summary.target, 60)} {where}."


def _explanation(subject: Subject, best: Comparison) -> str:
    summary = subject.summary
    if (subject.details.baseline["train"] or {}).get("r2") is None:
        return "The target is constant, so there is nothing to learn."
    if summary.metrics.test:
        where = f"On the {counted(summary.rows.test, 'test row')}"
    else:
        where = "In cross-validation" if summary.metrics.cv else "On the rows it was fitted to"
    is_restricted = summary.k or summary.config["penalty"]["bounds"]
    least_squares = "unrestricted least squares" if is_restricted else "least squares"
    against = [
        f"{_relative(best.model.rmse, other.rmse)} {name}"
        for name, other in (("predicting the mean", best.mean), (least_squares, best.least_squares))
        if other and other.rmse and other.rmse > best.round_off and best.model.rmse is not None
    ]
    error = f"{where}, its typical error (RMSE) is {number(best.model.rmse)}"
    return f"{error}: {', and '.join(against)}." if against else f"{error}."


def ordered_warnings(subject: Subject) -> list[Notice]:
    """Those behind the verdict first. A wide table can drop hundreds of columns, which must not bury the others."""
    return sorted(subject.summary.warnings, key=lambda one: (one.code not in _DOUBTS, one.code == "column_dropped"))


def usage(subject: Subject) -> str:
    """How much of the table the model uses, at the point shown."""
    summary, used = subject.summary, sum(len(effect.terms) for effect in subject.effects)
    if not used:
        return "Every coefficient is 0: the model predicts the same value for every row."
    offered = len(summary.features)
    columns = f"It uses {len(subject.effects):,} of {offered:,} columns" if offered > 1 else "It uses its only column"
    if summary.terms == offered:
        return f"{columns}."
    return f"{columns}, as {used:,} of {counted(summary.terms, 'term')}."


def _relative(error: float, yardstick: float) -> str:
    share = error / yardstick
    if abs(share - 1) < _ALIKE:
        return "about the same as that of"
    if share > 2:
        return f"{number(share, 2)} times that of"
    if share < _ALIKE:
        return "over 99% below that of"
    return f"{abs(share - 1):.0%} {'below' if share < 1 else 'above'} that of"
