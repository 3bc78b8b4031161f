"""Swagger and the pages, in real Chromium with no network."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from service.api.schemas.bodies import EXAMPLE_COPY, EXAMPLE_MODEL, EXAMPLE_YES_NO
from service.reports import PLOT_NAMES
from tests.browser import Operation, new_page
from tests.harness import HOUSES, ok

HOSTILE = {"area": "<script>alert(1)</script>", "age": "$a_b$", "rooms": "x'); --", "distance": "=1+1 거리"}


@pytest.fixture(scope="module")
def page(service):
    with new_page(service.url) as page:
        yield page


def prefilled_requests(api, of_everything):
    """Operations whose every required parameter has an example. Order matters only to those that take input."""
    return [
        operation["operationId"]
        for path, methods in api.read("/openapi.json")["paths"].items()
        for operation in methods.values()
        if of_everything or "{" in path or "requestBody" in operation
        if all(
            field.keys() & {"example", "examples"} for field in operation.get("parameters", []) if field.get("required")
        )
    ]


@pytest.mark.parametrize("direction", [1, -1], ids=["downward", "upward"])
def test_every_prefilled_request_works_and_leaves_the_users_models_alone(page, api, direction):
    own = api.train(HOUSES, target="price", penalty={"type": "ridge"})
    aliases = {name: ok(api.put(f"/aliases/{name}", json={"model_id": own["id"]})) for name in ("example", "live")}
    for name in (EXAMPLE_MODEL, EXAMPLE_COPY, EXAMPLE_YES_NO):
        api.delete(f"/aliases/{name}")
    names = prefilled_requests(api, of_everything=direction == 1)
    assert {"create_job", "predict", "get_plot", "get_contour", "put_alias", "get_alias"} < set(names)

    page.goto("/")
    page.locator("a[href$='docs']").first.click()
    statuses = {}
    for name in names[::direction]:
        operation = Operation(page, name)
        statuses[name] = operation.execute()
        for menu in operation.block.locator(".opblock-section .examples-select select").all():
            for example in menu.locator("option").all_text_contents()[1:]:
                menu.select_option(label=example)
                statuses[name, example] = operation.execute()
        if name == "predict":
            assert set(operation.reply()["labels"]) <= {"yes", "no"}
        operation.toggle()
    assert {("create_job", "Yes or no"), ("predict", "Yes or no")} < set(statuses)
    assert {name: status for name, status in statuses.items() if status not in (200, 201)} == {}
    assert {name: api.read(f"/aliases/{name}") for name in aliases} == aliases


def test_nothing_that_deletes_or_undoes_is_prefilled(page):
    page.goto("/docs")
    for name, field in [("delete_model", "model_id"), ("delete_alias", "name"), ("roll_back_alias", "name")]:
        expect(Operation(page, name).field(field)).to_have_value("")


def test_swagger_goes_from_upload_to_prediction_and_back_to_json(page, api):
    page.goto("/docs/")
    assert Operation(page, "create_dataset").upload(HOUSES).result()["rows"] == 300
    training, predicting = Operation(page, "create_job"), Operation(page, "predict")
    example = training.result()["model_id"]
    own = training.upload(HOUSES).result()["model_id"]
    assert api.read(f"/models/{own}")["rows"]["train"] == 300
    assert predicting.result()["model_id"] == example

    predicting.field("model_id").fill(own)
    assert len(predicting.upload(HOUSES.with_name("new_houses.csv")).result()["predictions"]) == 5
    assert api.read(f"/models/{training.choose_json().result()['model_id']}")["rows"]["train"] == 16
    predicting.field("model_id").fill(EXAMPLE_MODEL)
    assert len(predicting.choose_json().result()["predictions"]) == 2


def test_swagger_draws_the_path_of_300_terms(page, api):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 300))).add_prefix("x")
    model = api.train(table.assign(y=table.sum(axis=1)), target="y", penalty={"type": "lasso"}, cv={"folds": 2})
    page.goto("/docs")
    path = Operation(page, "get_path")
    path.field("model_id").fill(model["id"])
    assert len(path.result()["terms"]) == 300
    assert path.block.locator(".live-responses-table *").count() < 100  # Colouring makes an element of each number.


def test_a_browser_gets_errors_as_pages(page, api):
    model = api.train(HOUSES, target="price", penalty={"type": "ridge"})
    assert page.goto("/models/<b>gone/report").status == 404
    expect(page.locator("main")).to_contain_text("<b>gone")
    assert page.goto(f"/models/{model['id']}/report?utm_source=mail").status == 422
    expect(page.locator("code")).to_have_text(["utm_source"])
    page.get_by_role("link", name="without its options").click()
    expect(page.locator("h1")).to_have_text("price, by ridge")
    expect(page.get_by_role("link", name="Sign out")).to_have_count(0)


def test_the_report_shows_names_as_text_and_fits_a_phone(page, api):
    table = pd.read_csv(HOUSES).rename(columns=HOSTILE | {"price": "<img src=x onerror=alert(2)>"})
    model = api.train(table.replace("Harbour", "</text><script>alert(3)</script>"), target=table.columns[-1])
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto("/")
    expect(page.locator("body")).to_contain_text(table.columns[-1])
    page.locator(f"a[href*='{model['id']}/report']").first.click()
    for name in HOSTILE.values():
        expect(page.locator("body")).to_contain_text(name)
    assert page.locator("script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 380

    drawn = [name for name in PLOT_NAMES if page.goto(f"/models/{model['id']}/plots/{name}.svg").ok]
    assert {"path", "cv", "contour"} < set(drawn)
    page.goto(f"/models/{model['id']}/plots/path.svg")
    expect(page.locator("svg")).to_contain_text("$a_b$")
    assert page.locator("script").count() == 0
