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
    "contour",
    "surface",
)
