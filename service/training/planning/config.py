"""What a caller asks to have fitted."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from service import limits
from service.advice import Request
from service.families import FAMILY_NAMES
from service.families.metrics import METRICS
from service.features.encoders import ENCODERS
from service.features.levels import ONE_HOT
from service.model.summary import PenaltyType
from service.schema import Schema
from service.tables.cells.reading import ColumnType
from service.tables.options import ReadOptions, Token
from service.training.planning.terms import AUTO, Auto, TermsConfig, spelled_out

Value = TypeVar("Value")
Number = Annotated[float, Field(strict=True, ge=-1e100, le=1e100)]
Strength = Annotated[float, Field(strict=True, ge=0, le=1e100)]
Ratio = Annotated[float, Field(strict=True, ge=0, le=1)]
Factor = Annotated[float, Field(strict=True, ge=0, le=1e12)]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**32)]
Count = Annotated[int, Field(strict=True, ge=1, le=limits.TERMS)]
if TYPE_CHECKING:  # A type checker cannot read names from a registry.
    MetricName: TypeAlias = str
    EncoderName: TypeAlias = str
    FamilyName: TypeAlias = str
else:
    MetricName, EncoderName = Literal[tuple(METRICS)], Literal[(ONE_HOT, *ENCODERS)]
    FamilyName = Literal[("auto", *FAMILY_NAMES)]
Scheme = Literal["rows", "group", "time", "fold"]

_DEFAULT_LAMBDAS, _LAMBDAS_WITH_LEARNED_WEIGHTS = 100, 31


def _or_just(key: str, section: Any, short: Any) -> BeforeValidator:
    """Take a bare value for a section that holds only `key`, as in "penalty": "lasso"."""

    def expand(given: Any) -> Any:
        return {key: given} if isinstance(given, str | int | float | list) else given

    return BeforeValidator(expand, json_schema_input_type=section | short)


def _or_one(item: Any) -> BeforeValidator:
    """Take a bare value for a list of one."""

    def expand(given: Any) -> Any:
        return [given] if isinstance(given, str | int | float) else given

    return BeforeValidator(expand, json_schema_input_type=list[item] | item)


Strengths = Annotated[list[Strength], Field(max_length=limits.LAMBDAS), _or_one(Strength)]
Lambdas = Annotated[list[Strength], Field(min_length=1, max_length=limits.LAMBDAS), _or_one(Strength)]
Ratios = Annotated[list[Ratio], Field(min_length=1, max_length=limits.CURVES), _or_one(Ratio)]
Folds = Annotated[int, Field(strict=True, ge=2, le=limits.FOLDS)] | Literal["loo"]
Fraction = Annotated[float, Field(strict=True, gt=0, lt=1)]
Counts = Count | Annotated[list[Count], Field(min_length=1, max_length=limits.CURVES)]
# Checking stops at the first faulty entry, so that a million of them cost no more than one.
ByColumn = Annotated[dict[str, Value], Field(fail_fast=True)]


class PenaltyConfig(Schema):
    """The objective is deviance/(2n) + lambda * (l1_ratio * sum|b| + (1 - l1_ratio)/2 * sum b^2)."""

    type: PenaltyType | Auto = "elastic_net"
    """Ridge shrinks every coefficient, lasso sets some to 0, and elastic net mixes the two. `auto` is the default where
    terms are chosen from the data."""
    lambdas: Lambdas | None = None
    """The strengths to try; 0 is no penalty. By default, 100 from the data."""
    l1_ratios: Ratios | None = None
    """The mixes to try under elastic net: 0 is ridge, 1 is lasso. By default four, suited to the target."""
    l1: Strengths | None = None
    """Instead of `lambdas` and `l1_ratios`: the l1 of RSS + l1 * sum|b| + l2 * sum b^2."""
    l2: Strengths | None = None
    """The l2 of that formula. Every pair is tried. Alone, it is the alpha of scikit-learn's Ridge."""
    factors: ByColumn[Factor] = Field({})
    """By column, a number that multiplies its penalty. 0 leaves it unpenalized."""
    bounds: ByColumn[tuple[Number | None, Number | None]] = Field({})
    """By column, the least and greatest coefficient, in its own units. Null is open; 0 must be allowed."""

    relax: StrictBool | Ratios = False
    """Blend each fit with the unpenalized one on its terms: the penalized fit's shares to try, or true for five."""
    adaptive: StrictBool = False
    """Divide each term's penalty by the size of its standardized coefficient in a ridge, learned in each fold."""
    groups: Literal["columns"] | ByColumn[Annotated[list[str], Field(min_length=1, fail_fast=True)]] | None = None
    """The group lasso, in which a column's terms enter or leave together. Named groups join several columns."""

    @property
    def gammas(self) -> list[float]:
        return sorted(set(self.relax)) if isinstance(self.relax, list) else [0, 0.25, 0.5, 0.75, 1] * self.relax

    @property
    def is_textbook(self) -> bool:
        return bool(self.l1 or self.l2)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.is_textbook and (self.lambdas or self.l1_ratios):
            raise ValueError("send either `l1` and `l2`, or `lambdas` and `l1_ratios`")
        if self.l1_ratios and self.type != "elastic_net":
            raise ValueError(f"`l1_ratios` is for type elastic_net; leave it out for {self.type}")
        if any({"ridge": self.l1, "lasso": self.l2}.get(self.type) or []):
            raise ValueError("ridge takes only `l2` and lasso only `l1`; for both, send type elastic_net")
        if self.l2 and not any(self.l1 or []):
            self.l1 = None  # It is then ridge, whose path runs along l2.
        if (self.relax or self.groups) and (self.type == "ridge" or (self.is_textbook and not self.l1)):
            raise ValueError(
                "`relax` and `groups` are about which terms are kept, and ridge keeps all; send type lasso"
            )
        if self.groups and self.bounds:
            raise ValueError("`groups` cannot have `bounds`, which would part a group's terms; leave out one of them")
        for column, (low, high) in self.bounds.items():
            if (low or 0) > 0 or (high or 0) < 0:
                raise ValueError(f"`bounds` of {column!r} must allow 0, as [0, null] or [-1, 5] do")
        return self


class ValidationConfig(Schema):
    """How the penalty is chosen. Everything learned from data is learned again in each fold."""

    folds: Folds | None = None
    """The number of folds, or `loo` for leave-one-out. By default 10, or fewer if rows are fewer. Where terms are
    chosen from 2,000 rows or more, 5."""
    shuffle: StrictBool = True
    """Whether rows, or groups, are shuffled before they are dealt into folds."""
    seed: Seed = 0
    """The shuffle's seed. Folds equal scikit-learn's for the same `random_state`."""
    metric: MetricName | None = None
    """The score to compare. By default `mse` for the gaussian family, and `deviance` for the others."""
    select: Literal["min", "1se"] = "min"
    """`min` takes the best score; `1se` the largest lambda within one standard error of it."""
    group_column: str | None = None
    """Rows that share a value of this column stay together, in folds and in the test split."""
    time_column: str | None = None
    """Validate forward in this numeric or date column. The test rows are the latest."""
    fold_column: str | None = None
    """Your own folds: one for each value of this column."""

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if sum(name is not None for name in (self.group_column, self.time_column, self.fold_column)) > 1:
            raise ValueError("send only one of `group_column`, `time_column` and `fold_column`")
        if self.folds == "loo" and self.scheme != "rows":
            raise ValueError("`folds` 'loo' leaves out single rows; with a column of folds, send a number")
        return self

    @property
    def scheme(self) -> Scheme:
        if self.group_column is not None:
            return "group"
        if self.time_column is not None:
            return "time"
        return "rows" if self.fold_column is None else "fold"


class TestSplit(Schema):
    """Rows kept out of all fitting and choosing, to measure the final model."""

    fraction: Fraction = 0.2
    """The share of rows, or of groups, to hold out."""
    seed: Seed = 0
    """The split equals scikit-learn's `train_test_split` for the same `random_state`."""


class SelectKBest(Schema):
    """Keep only the best-scoring terms, scored anew in each fold."""

    k: Counts
    """How many terms to keep, or a list of counts to search together with the penalty."""
    score: Literal["f_regression", "f_classif", "chi2"] = "f_regression"
    """`f_classif` and `chi2` need a target of few values; `chi2` also needs terms that are not negative."""


class StabilityConfig(Schema):
    """Stability selection: which columns the lasso picks again and again, on halves of the rows."""

    resamples: Annotated[int, Field(strict=True, ge=10, le=limits.FOLDS)] = 100
    """How many halves. They come in complementary pairs."""
    false_positives: Annotated[float, Field(strict=True, gt=0, le=1000)] = 1.0
    """The most columns that may be expected to be selected by chance."""


def _switched(given: Any) -> Any:
    return {} if given is True else None if given is False else given


class Ordinal(Request):
    """Number a column's levels 1, 2, 3, ..."""

    ordinal: Annotated[list[Token], Field(min_length=1, max_length=limits.LEVELS)]
    """Every level, lowest first."""


Penalty = Annotated[PenaltyConfig, _or_just("type", PenaltyConfig, PenaltyType)]
Validation = Annotated[ValidationConfig | None, _or_just("folds", ValidationConfig | None, Folds)]
Test = Annotated[TestSplit | None, _or_just("fraction", TestSplit | None, Fraction)]
Selection = Annotated[SelectKBest | None, _or_just("k", SelectKBest | None, Counts)]


class TrainingConfig(Request):
    target: str
    """The column to predict: numbers, or two classes. Rows without it are dropped."""
    family: FamilyName = "auto"
    """How the target is distributed. `auto` is binomial for 0 and 1, booleans or two words, and otherwise gaussian."""
    power: Annotated[float, Field(strict=True, gt=1, lt=2)] | None = None
    """For tweedie, the power of the mean that the variance grows as: 1.5 by default. At 1 it is poisson, at 2 gamma."""
    positive: (
        StrictBool | Annotated[int, Field(strict=True)] | Number | Annotated[str, Field(max_length=1000)] | None
    ) = None
    """For binomial, the class whose probability is modelled. By default 1, true or yes, and otherwise the rarer."""
    offset_column: str | None = None
    """A column that is added to the linear predictor as it is. Predictions need it too."""
    exposure_column: str | None = None
    """A column such as years at risk, whose logarithm is added to the linear predictor. Predictions need it too."""
    features: Annotated[list[str], Field(min_length=1, fail_fast=True), _or_one(str)] | None = None
    """The columns to use. By default all others, apart from identifiers and empty columns."""
    exclude: Annotated[list[str], Field(fail_fast=True), _or_one(str)] = Field([])
    """Columns to leave out, even if `features` names them."""
    types: ByColumn[ColumnType] = Field({})
    """By column, a type that overrides the detected one, such as `categorical` for a postcode."""
    read: ReadOptions = Field(default_factory=ReadOptions)
    """How to read the table. With `dataset_id`, only the options for cells apply, such as `decimal`."""
    terms: Literal["linear", "auto"] | TermsConfig = "linear"
    """`linear` is a straight line for each number. `auto` chooses curves, pairs, calendar terms, gap indicators, limits
    and the target's scale from the data."""
    fill: Number | ByColumn[Number] | None = None
    """What a gap in a numeric feature counts as, instead of the training mean: one number for all, or by column."""
    drop_duplicates: StrictBool = False
    """Keep only the first of rows that are equal in the target, the features, and any weight or fold column."""
    penalty: Penalty = Field(default_factory=PenaltyConfig)
    """The penalty and the strengths to try, or just its type."""
    unseen: Literal["mean", "zero"] = "mean"
    """A level unseen in training predicts as the average row (`mean`), or has all its terms 0 (`zero`)."""
    standardize: StrictBool = True
    """Penalize coefficients per standard deviation; if false, in the columns' own units."""
    cv: Validation = Field(default_factory=ValidationConfig)
    """Cross-validation, or just its folds. Null turns it off, and then needs a single lambda."""
    test: Test = None
    """A test split, or just its fraction. None by default."""
    weight_column: str | None = None
    """A column of row weights, used in scaling, imputation, the grid, the fit and every metric."""
    target_transform: Literal["log"] | None = None
    """Fit and choose on the target's logarithm. Predictions and metrics stay in its own units."""
    select_k_best: Selection = None
    """Feature selection inside each fold, or just its `k`."""
    stability: Annotated[StabilityConfig | None, BeforeValidator(_switched, StabilityConfig | bool | None)] = None
    """Also find which columns to trust, or just true. It does not change the model."""
    encoders: ByColumn[EncoderName | Ordinal] = Field({})
    """By column, how levels become terms. The default, `onehot`, makes a term of each level."""

    @property
    def ks(self) -> list[int]:
        """The numbers of terms to try, smallest first; empty without selection."""
        k = self.select_k_best.k if self.select_k_best else []
        return sorted(set(k)) if isinstance(k, list) else [k]

    @property
    def scheme(self) -> Scheme:
        return self.cv.scheme if self.cv else "rows"

    @property
    def default_mixes(self) -> tuple[float, ...]:
        """Elastic net's l1_ratios for a response of variance 1."""
        return (0.1, 0.5, 0.9, 1.0) if self.cv else (0.5,)

    @property
    def is_ridge_loo(self) -> bool:
        """Under least squares, this has a closed form."""
        penalty = self.penalty
        is_ridge = penalty.type == "ridge" or (bool(penalty.l2) and not penalty.l1)
        return self.cv is not None and self.cv.folds == "loo" and is_ridge and not (penalty.bounds or penalty.adaptive)

    @property
    def grid_shape(self) -> tuple[int, int]:
        """The number of paths to fit, and of points on each."""
        penalty = self.penalty
        if penalty.is_textbook:
            paths = len(set(penalty.l2 or [0])) if penalty.l1 else 1
            points = len(set(penalty.l1 or penalty.l2 or []))
        else:
            default = len(self.default_mixes) if penalty.type == "elastic_net" else 1
            paths, points = len(set(penalty.l1_ratios or [])) or default, len(set(penalty.lambdas or []))
        terms = spelled_out(self.terms)
        if terms and terms.weights == "learned" and penalty.type in (AUTO, "ridge"):
            points = points or (_LAMBDAS_WITH_LEARNED_WEIGHTS if self.cv else 1)
        if terms and terms.is_chosen_from_data and self.cv:  # Straight lines are tried too.
            paths += 2 if penalty.type == AUTO else paths
        return paths * max(len(self.ks), 1) * max(len(penalty.gammas), 1), points or _DEFAULT_LAMBDAS

    @model_validator(mode="after")
    def _suits_terms(self) -> Self:
        terms, penalty = spelled_out(self.terms), self.penalty
        is_open = "type" not in penalty.model_fields_set and not (penalty.l1_ratios or penalty.is_textbook)
        if terms and terms.is_chosen_from_data and is_open:
            penalty.type = AUTO
        if penalty.type == AUTO and (penalty.relax or penalty.groups or penalty.adaptive):
            penalty.type = "lasso"
        if terms and terms.weights == "learned" and not self.standardize:
            raise ValueError("`terms` with learned weights set each column's scale; leave out `standardize`")
        return self

    @model_validator(mode="after")
    def _feasible_search(self) -> Self:
        paths, points = self.grid_shape
        if self.cv is None and paths * points > 1:
            raise ValueError(
                "without `cv` there is nothing to choose by: send one value in `penalty.lambdas` "
                "(or in `l1` and `l2`), and at most one l1_ratio, k and gamma"
            )
        if paths > limits.CURVES or paths * points > limits.POINTS:
            raise ValueError(
                f"the search has {paths} paths and {paths * points:,} points; the limits are {limits.CURVES} "
                f"and {limits.POINTS:,}. Send fewer lambdas, l1_ratios or k"
            )
        return self

    @model_validator(mode="after")
    def _suits_family(self) -> Self:
        if self.power and self.family != "tweedie":
            raise ValueError("`power` is for the tweedie `family`; send that, or leave it out")
        if self.positive is not None and (self.family not in ("auto", "binomial") or self.target_transform):
            raise ValueError("`positive` is for the binomial `family`; send that, or leave it out")
        if self.target_transform and self.family not in ("auto", "gaussian"):
            raise ValueError(f"`target_transform` is for the gaussian `family`; {self.family} has its own link")
        return self
