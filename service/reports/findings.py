"""What a model's numbers come to, in plain words, and beside two yardsticks."""

from dataclasses import dataclass

import numpy as np

from service.families.metrics import METRICS, Scores
from service.reports.subject import Subject
from service.reports.wording import counted, number, score, shortened
from service.schema import Notice

_ROWS = {"test": "Test rows", "cv": "Cross-validation", "train": "Training rows"}
_DOUBTS = {
    "classes_separable": "The columns separate the classes without an error: they may give the target away, and "
    "the probabilities may be too sure.",
    "possible_leak": "Suspiciously good: the columns may give the target away.",
    "no_better_than_mean": "No clear gain over {baseline}.",
    "few_rows_dominate": "A few rows make most of the error, so the figures below say little about the others.",
}
_ALIKE = 0.01  # Errors within this share of each other are called the same.


@dataclass
class Measure:
    """A column of the table of errors."""

    metric: str
    heading: str
    is_share: bool = False  # Whether it is at most 1, and not an error in some unit.


@dataclass
class Vocabulary:
    """How models of one kind are judged."""

    measures: list[Measure]  # The first is the error that the verdict quotes.
    error: str  # That error, in a sentence.
    mean: str  # What a model without terms predicts.


_OF_LEAST_SQUARES = Vocabulary(
    [Measure("rmse", "RMSE"), Measure("mae", "MAE"), Measure("r2", "R²", is_share=True)],
    error="typical error (RMSE)",
    mean="the mean",
)
_OF_CLASSES = Vocabulary(
    [
        Measure("log_loss", "Log loss"),
        Measure("auc", "AUC", is_share=True),
        Measure("accuracy", "Accuracy", is_share=True),
    ],
    error="log loss",
    mean="the base rate",
)
_OF_AMOUNTS = Vocabulary(
    [
        Measure("deviance", "Deviance"),
        Measure("mae", "MAE"),
        Measure("deviance_explained", "Deviance explained", is_share=True),
    ],
    error="mean deviance",
    mean="the mean",
)


def vocabulary(subject: Subject) -> Vocabulary:
    family = subject.model.family
    return _OF_LEAST_SQUARES if family.is_least_squares else _OF_CLASSES if family.labels else _OF_AMOUNTS


def baseline_name(subject: Subject) -> str:
    """What a model without terms goes by."""
    return f"the {subject.offset_name} alone" if subject.offset_name else vocabulary(subject).mean


def _predicting_baseline(subject: Subject) -> str:
    return f"predicting {'from ' if subject.offset_name else ''}{baseline_name(subject)}"


@dataclass
class Comparison:
    rows: str
    model: Scores
    least_squares: Scores | None
    baseline: Scores | None
    round_off: float  # An error below this, as of least squares on a wide table, is an exact fit.


@dataclass
class Verdict:
    headline: str
    is_doubtful: bool
    explanation: str


def comparisons(subject: Subject) -> list[Comparison]:
    """On each set of rows that the job had, the most trustworthy first."""
    details, error, found = subject.details, vocabulary(subject).measures[0].metric, []
    for rows, name in _ROWS.items():
        if own := getattr(subject.summary.metrics, rows):
            least_squares, baseline = (details.least_squares or {}).get(rows), details.baseline[rows]
            round_off = 1e-8 * ((baseline or {}).get(error) or 0)
            found.append(Comparison(name, own.model_dump(), least_squares, baseline, round_off))
    return found


def verdict(subject: Subject) -> Verdict:
    """Every judgement comes from the model's warnings, so that the page and the JSON agree."""
    best, codes = comparisons(subject)[0], {warning.code for warning in subject.summary.warnings}
    doubt = next((words for code, words in _DOUBTS.items() if code in codes), None)
    if not doubt and subject.trusted_rows == "train":
        doubt = "Not validated: how well the model predicts new rows is unknown."
    headline = doubt.format(baseline=_predicting_baseline(subject)) if doubt else _headline(subject, best.model)
    return Verdict(headline, bool(doubt), _explanation(subject, best) + _against_straight_lines(subject))


def _headline(subject: Subject, scores: Scores) -> str:
    family = subject.model.family
    if family.labels:
        return _ranks(subject, scores["auc"])
    if family.is_least_squares:
        return _explains(subject, "variance", "R²", scores["r2"])
    return _explains(subject, "deviance", "The share of deviance explained", scores["deviance_explained"])


def _ranks(subject: Subject, auc: float | None) -> str:
    if auc is None:
        return "AUC is undefined on these held-out rows, so judge the model by its log loss."
    negative, positive = subject.class_names
    return (
        f"In held-out rows, the model ranks {positive} above {negative} in {_percent(auc)} of pairs (AUC {score(auc)})."
    )


def _explains(subject: Subject, spread: str, measure: str, share: float | None) -> str:
    is_by_fold = subject.has_share_by_fold and subject.trusted_rows == "cv"
    where = "within a validation fold, on average" if is_by_fold else "in held-out rows"
    if share is None:
        return f"{measure} is undefined on these held-out rows, so judge the model by its error."
    if share < 0.005:
        return f"{measure} is {score(share)} {where}."
    if subject.offset_name:  # R² gives the offset's part to the model, and deviance explained does not.
        where += f", {'counting' if subject.model.family.is_least_squares else 'beyond'} the {subject.offset_name}"
    return f"The model explains {_percent(share)} of the {spread} of {shortened(subject.summary.target, 60)} {where}."


def _percent(share: float) -> str:
    return "over 99%" if share > 0.99 else f"{share:.0%}"


def _explanation(subject: Subject, best: Comparison) -> str:
    summary, words = subject.summary, vocabulary(subject)
    if (subject.details.baseline["train"] or {}).get("r2") is None:
        return "The target is constant, so there is nothing to learn."
    where = {
        "test": f"On the {counted(summary.rows.test, 'test row')}",
        "cv": "In cross-validation",
        "train": "On the rows it was fitted to",
    }[subject.trusted_rows]
    is_restricted = summary.k or summary.config["penalty"]["bounds"]
    least_squares = ("unrestricted " if is_restricted else "") + subject.least_squares_name
    metric, against = words.measures[0].metric, []
    error = best.model[metric]
    for name, scores in ((_predicting_baseline(subject), best.baseline), (least_squares, best.least_squares)):
        if scores and (other := scores[metric]) and other > best.round_off and error is not None:
            against.append(f"{_relative(error, other)} {name}")
    sentence = f"{where}, its {words.error} is {number(error)}"
    sentence += f": {', and '.join(against)}." if against else "."
    if subject.model.family.labels and best.baseline:
        sentence += (
            f" It labels {best.model['accuracy']:.1%} of rows rightly, against {best.baseline['accuracy']:.1%} "
            f"for {baseline_name(subject)}."
        )
    return sentence


def _against_straight_lines(subject: Subject) -> str:
    """Where the two competed, the best validated score of each."""
    curve = subject.model.curve
    if subject.summary.flexible is None or curve is None:
        return ""
    if not subject.summary.flexible:
        return " Curves and pairs were tried, and did not validate better than straight lines."
    metric, is_flexible = METRICS[curve.metric], np.array(curve.axes["flexible"], bool)
    best = np.fmax.reduce if metric.higher_is_better else np.fmin.reduce
    flexible, straight = (float(best(curve.mean[kind], initial=np.nan)) for kind in (is_flexible, ~is_flexible))
    if not np.isfinite([flexible, straight]).all() or flexible == straight:
        return ""
    name = metric.label
    if curve.metric == "mse":  # As the rest of the verdict is.
        name, flexible, straight = "RMSE", flexible**0.5, straight**0.5
    if subject.model.family.needs_smearing:
        name += f" of {shortened(subject.fitted_target, 40)}"
    gain = f", {1 - flexible / straight:.1%} less" if straight > flexible and not metric.higher_is_better else ""
    return (
        f" Flexible terms take the best validated score ({name}) from {number(straight)} for straight lines "
        f"to {number(flexible)}{gain}."
    )


def ordered_warnings(subject: Subject) -> list[Notice]:
    """Those behind the verdict first. A wide table can drop hundreds of columns, which must not bury the others."""
    return sorted(subject.summary.warnings, key=lambda one: (one.code not in _DOUBTS, one.code == "column_dropped"))


def usage(subject: Subject) -> str:
    """How much of the table the model uses, at the point shown."""
    summary, used = subject.summary, sum(len(effect.terms) for effect in subject.effects)
    if not used and subject.offset_name:
        return f"Every coefficient is 0: predictions differ only by the {subject.offset_name}."
    if not used:
        return "Every coefficient is 0: the model predicts the same value for every row."
    offered = len(summary.features)
    in_use = {name for effect in subject.effects for name in effect.shown.columns}
    columns = f"It uses {len(in_use):,} of {offered:,} columns" if offered > 1 else "It uses its only column"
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
