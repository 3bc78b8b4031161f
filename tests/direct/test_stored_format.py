"""What is written for a model. If this fails, raise FORMAT_VERSION and convert the older format."""

import pickle

import numpy as np

from service.model.stored import details_from_plain, model_from_plain, to_plain
from tests.direct.training import predict, train_on
from tests.fitting import oracle

TABLE = oracle.random_table(1)[["x0", "colour", "size", "y"]]


def leaves(value):
    if isinstance(value, dict | list | tuple):
        return [leaf for inner in (value.values() if isinstance(value, dict) else value) for leaf in leaves(inner)]
    return [value]


def test_a_model_is_stored_as_plain_data_and_comes_back_whole():
    trained = train_on(TABLE, encoders={"size": "target"}, target_transform="log", select_k_best=[2, 4])
    for whole, load in ((trained.model, model_from_plain), (trained.details, details_from_plain)):
        plain = to_plain(whole)
        assert {type(leaf) for leaf in leaves(plain)} <= {str, int, float, bool, type(None), np.ndarray}
        np.testing.assert_equal(to_plain(load(pickle.loads(pickle.dumps(plain)))), plain)
    assert (predict(model_from_plain(to_plain(trained.model)), TABLE) == predict(trained.model, TABLE)).all()
