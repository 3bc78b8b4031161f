"""Whether a job's alias moves to its model."""

import numpy as np
import pytest

from tests.harness import ok, refusal

_x, _other, _noise = np.random.default_rng(0).normal(size=(3, 80))
TARGETS = {"good": _x + _noise, "useless": _noise, "leaking": 2 * _x + 1e-6 * _noise}
WARNINGS = {"useless": "no_better_than_mean", "leaking": "possible_leak"}


def job_of(api, kind, **config):
    table = {"x": _x.tolist(), "other": _other.tolist(), "y": TARGETS[kind].tolist()}
    job = ok(api.submit(table, target="y", wait=120, **config))
    assert job["status"] == "succeeded", job
    return job


@pytest.mark.parametrize(
    ("present", "new", "promote", "moves"),
    [
        ("good", "useless", None, False),
        ("good", "leaking", "safe", False),
        ("good", "good", None, True),
        ("useless", "useless", None, True),
        ("useless", "leaking", None, False),
        ("leaking", "useless", None, False),
        ("leaking", "good", None, True),
        (None, "useless", None, True),
        ("good", "useless", "always", True),
        ("useless", "good", "never", False),
        (None, "good", "never", False),
    ],
)
def test_the_alias_moves_as_promote_says(api, present, new, promote, moves):
    name = f"promoted-{present}-{new}-{promote}"
    before = present and job_of(api, present, name=name)["model_id"]
    job = job_of(api, new, name=name, **({"promote": promote} if promote else {}))
    assert job["promotion"]["moved"] is moves
    served = api.send_table(f"/models/{name}/predict", [{"x": 1, "other": 0}]).json().get("model_id")
    assert served == (job["model_id"] if moves else before)
    assert api.read(f"/models/{job['model_id']}")["job_id"] == job["id"]
    if promote != "never" and not moves:
        assert WARNINGS[new] in job["promotion"]["reason"]
        assert api.read(f"/aliases/{name}")["previous_model_id"] is None


def test_a_job_without_a_name_has_no_promotion(api):
    assert job_of(api, "good")["promotion"] is None


def test_an_unknown_rule_is_refused(api):
    assert "'safe', 'if_better', 'always' or 'never'" in refusal(
        api.submit({"y": [1]}, target="y", name="any", promote="maybe")
    )
