"""Measures of predicted probabilities."""

from service.families.family import squared_error
from service.families.metrics.errors import complement
from service.families.metrics.metric import Metric, Totals
from service.schema import Floats

THRESHOLD = 0.5  # A probability from here up predicts the positive class.


def misclassified(actual: Floats, predicted: Floats) -> Floats:
    return abs((predicted >= THRESHOLD) - actual)


class Auc(Metric):
    def loss(self, totals: Totals) -> Floats:
        assert totals.ranking
        return 1 - totals.ranking.auc()


LOG_LOSS = Metric("log_loss", "Log loss", squared_error, lambda loss: loss / 2, is_deviance=True, needs_classes=True)
ACCURACY = Metric("accuracy", "Accuracy", misclassified, complement, needs_classes=True)
AUC = Auc("auc", "Area under the ROC curve", misclassified, complement, needs_classes=True, needs_ranking=True)
