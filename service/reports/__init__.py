"""Pages, plots and geometry for people. Only `page`, `plots` and `drawing` load matplotlib."""

PLOT_NAMES = (
    "fit",
    "roc",
    "calibration",
    "lift",
    "predicted",
    "residuals",
    "cv",
    "tradeoff",
    "path",
    "shrinkage",
    "coefficients",
    "stability",
    "contour",
    "surface",
)
EFFECT_PLOT_NAMES = tuple(f"effect_{rank}" for rank in range(1, 13))  # Strongest first.
