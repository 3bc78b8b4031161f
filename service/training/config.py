"""What a caller asks to have fitted."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, model_validator

from service import limits
from service.model.summary import PenaltyType
from service.schema import Schema
from service.tables.options import ReadOptions, Token
from service.tables.reading import ColumnType

Number = Annotated[float, Field(strict=True, ge=-1e100, le=1e100)]
Strength = Annotated[float, Field(strict=True, ge=0, le=1e100)]
Strengths = Annotated[list[Strength], Field(max_length=limits.LAMBDAS)]
Ratio = Annotated[float, Field(strict=True, ge=0, le=1)]
Factor = Annotated[float, Field(strict=True, ge=0, le=1e12)]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**32)]
Count = Annotated[int, Field(strict=True, ge=1, le=limits.TERMS)]
Metric = Literal["mse", "mae", "r2"]

DEFAULT_MIXES = (0.1, 0.5, 0.9, 1.0)
DEFAULT_LAMBDAS = 100

_ALPHA = (
    "means the strength in scikit-learn and the mix in glmnet, so it is not accepted. Send the strength as "
    "`penalty.lambdas` (for scikit-learn's Ridge, `penalty.l2`) and the mix as `penalty.l1_ratios`"
)
_FOREIGN_KEYS = {
    "alpha": _ALPHA,
    "alphas": _ALPHA,
    "normalize": "is not accepted. Terms are scaled unless `standardize` is false, and the alpha of "
    "Ridge(normalize=True) goes in `penalty.lambdas` as it is",
}


class _Section(Schema):
    @model_validator(mode="before")
    @classmethod
    def _explain_foreign_keys(cls, given: Any) -> Any:
        for key, advice in _FOREIGN_KEYS.items():
            if isinstance(given, dict) and key in given:
                raise ValueError(f"`{key}` {advice}")
        return given


class PenaltyConfig(_Section):
    """The objective is RSS/(2n) + lambda * (l1_ratio * sum|b| + (1 - l1_ratio)/2 * sum b^2)."""

    type: PenaltyType = "elastic_net"
    """Ridge shrinks every coefficient, lasso sets some to 0, and elastic net mixes the two."""
    lambdas: Annotated[Strengths, Field(min_length=1)] | None = None
    """The strengths to try; 0 is least squares. By default, 100 from the data."""
    l1_ratios: Annotated[list[Ratio], Field(min_length=1, max_length=limits.CURVES)] | None = None
    """The mixes to try under elastic net: 0 is ridge, 1 is lasso. By default four, suited to the target."""
    l1: Strengths | None = None
    """Instead of `lambdas` and `l1_ratios`: the l1 of RSS + l1 * sum|b| + l2 * sum b^2."""
    l2: Strengths | None = None
    """The l2 of that formula. Every pair is tried. Alone, it is the alpha of scikit-learn's Ridge."""
    factors: dict[str, Factor] = Field({})
    """By column, a number that multiplies its penalty. 0 leaves it unpenalized."""
    bounds: dict[str, tuple[Number | None, Number | None]] = Field({})
    """By column, the least and greatest coefficient, in its own units. Null is open; 0 must be allowed."""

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
        for column, (low, high) in self.bounds.items():
            if (low or 0) > 0 or (high or 0) < 0:
                raise ValueError(f"`bounds` of {column!r} must allow 0, as [0, null] or [-1, 5] do")
        return self


class ValidationConfig(_Section):
    """How the penalty is chosen. Everything learned from data is learned again in each fold."""

    folds: Annotated[int, Field(strict=True, ge=2, le=limits.FOLDS)] | Literal["loo"] | None = None
    """The number of folds, or `loo` for leave-one-out. By default 10, or fewer if rows are fewer."""
    shuffle: StrictBool = True
    """Whether rows, or groups, are shuffled before they are dealt into folds."""
    seed: Seed = 0
    """The shuffle's seed. Folds equal scikit-learn's for the same `random_state`."""
    metric: Metric = "mse"
    """The score to compare."""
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
    def scheme(self) -> Literal["rows", "group", "time", "fold"]:
        if self.group_column is not None:
            return "group"
        if self.time_column is not None:
            return "time"
        return "rows" if self.fold_column is None else "fold"


class TestSplit(_Section):
    """Rows kept out of all fitting and choosing, to measure the final model."""

    fraction: Annotated[float, Field(strict=True, gt=0, lt=1)] = 0.2
    """The share of rows, or of groups, to hold out."""
    seed: Seed = 0
    """The split equals scikit-learn's `train_test_split` for the same `random_state`."""


class SelectKBest(_Section):
    """Keep only the best-scoring terms, scored anew in each fold."""

    k: Count | Annotated[list[Count], Field(min_length=1, max_length=limits.CURVES)]
    """How many terms to keep, or a list of counts to search together with the penalty."""
    score: Literal["f_regression", "f_classif", "chi2"] = "f_regression"
    """`f_classif` and `chi2` need a target of few values; `chi2` also needs terms that are not negative."""


class Ordinal(_Section):
    """Number a column's levels 1, 2, 3, ..."""

    ordinal: Annotated[list[Token], Field(min_length=1, max_length=limits.LEVELS)]
    """Every level, lowest first."""


class TrainingConfig(_Section):
    target: str
    """The numeric column to predict. Rows without it are dropped."""
    features: Annotated[list[str], Field(min_length=1)] | None = None
    """The columns to use. By default all others, apart from identifiers and empty columns."""
    exclude: list[str] = Field([])
    """Columns to leave out, even if `features` names them."""
    types: dict[str, ColumnType] = Field({})
    """By column, a type that overrides the detected one, such as `categorical` for a postcode."""
    read: ReadOptions = Field(default_factory=ReadOptions)
    """How to read the table. With `dataset_id`, only `decimal`, `day_first` and `missing` apply."""
    fill: Number | dict[str, Number] | None = None
    """What a gap in a numeric feature counts as, instead of the training mean: one number for all, or by column."""
    drop_duplicates: StrictBool = False
    """Keep only the first of rows that are equal in the target, the features, and any weight or fold column."""
    penalty: PenaltyConfig = Field(default_factory=PenaltyConfig)
    """The penalty and the strengths to try."""
    unseen: Literal["mean", "zero"] = "mean"
    """A level unseen in training predicts as the average row (`mean`), or has all its terms 0 (`zero`)."""
    standardize: StrictBool = True
    """Penalize coefficients per standard deviation; if false, in the columns' own units."""
    cv: ValidationConfig | None = Field(default_factory=ValidationConfig)
    """Cross-validation. Null turns it off, and then needs a single lambda."""
    test: TestSplit | None = None
    """A test split. None by default."""
    weight_column: str | None = None
    """A column of row weights, used in scaling, imputation, the grid, the fit and every metric."""
    target_transform: Literal["log"] | None = None
    """Fit and choose on the target's logarithm. Predictions and metrics stay in its own units."""
    select_k_best: SelectKBest | None = None
    """Feature selection inside each fold."""
    encoders: dict[str, Literal["onehot", "target", "count"] | Ordinal] = Field({})
    """By column, how levels become terms. The default, `onehot`, makes a term of each level."""

    @property
    def ks(self) -> list[int]:
        """The numbers of terms to try, smallest first; empty without selection."""
        k = self.select_k_best.k if self.select_k_best else []
        return sorted(set(k)) if isinstance(k, list) else [k]

    @property
    def is_closed_form_loo(self) -> bool:
        penalty = self.penalty
        is_ridge = penalty.type == "ridge" or (bool(penalty.l2) and not penalty.l1)
        return self.cv is not None and self.cv.folds == "loo" and is_ridge and not penalty.bounds

    @property
    def grid_shape(self) -> tuple[int, int]:
        """The number of paths to fit, and of points on each."""
        penalty = self.penalty
        if penalty.is_textbook:
            paths = len(set(penalty.l2 or [0])) if penalty.l1 else 1
            points = len(set(penalty.l1 or penalty.l2 or []))
        else:
            default = len(DEFAULT_MIXES) if penalty.type == "elastic_net" and self.cv else 1
            paths, points = len(set(penalty.l1_ratios or [])) or default, len(set(penalty.lambdas or []))
        return paths * max(len(self.ks), 1), points or DEFAULT_LAMBDAS

    @model_validator(mode="after")
    def _feasible_search(self) -> Self:
        paths, points = self.grid_shape
        if self.cv is None and paths * points > 1:
            raise ValueError(
                "without `cv` there is nothing to choose by: send one value in `penalty.lambdas` "
                "(or in `l1` and `l2`), and at most one l1_ratio and one k"
            )
        if paths > limits.CURVES or paths * points > limits.POINTS:
            raise ValueError(
                f"the search has {paths} paths and {paths * points:,} points; the limits are {limits.CURVES} "
                f"and {limits.POINTS:,}. Send fewer lambdas, l1_ratios or k"
            )
        if self.is_closed_form_loo and (self.select_k_best or "target" in self.encoders.values()):
            raise ValueError(
                "ridge's leave-one-out is closed form, which would leak through `select_k_best` and target "
                "encoding. Send a number in `cv.folds`"
            )
        return self
