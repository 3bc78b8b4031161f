"""Swagger and the pages, in real Chromium with no network."""

import json
import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from service.reports import PLOT_NAMES
from tests.harness import HOUSES

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not installed")

HOSTILE = {"area": "<script>alert(1)</script>", "age": "$a_b$", "rooms": "x'); --", "distance": "=1+1 거리"}


@pytest.fixture
def page(service):
    """Fails the test if a page asks any other host for anything, or runs into an error or a dialog."""
    incidents = []

    def only_the_service(route):
        if route.request.url.startswith(service.url):
            route.continue_()
        else:
            incidents.append(route.request.url)
            route.abort()

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)
        page = browser.new_page(base_url=service.url)
        page.route("**/*", only_the_service)
        page.on("pageerror", lambda error: incidents.append(error))
        page.on("dialog", lambda dialog: (incidents.append(dialog.message), dialog.dismiss()))
        yield page
        browser.close()
    assert incidents == []


def execute(page, operation, file=None):
    block = page.locator(f"[id$='-{operation}'].opblock")
    block.locator(".opblock-summary-control").click()
    if file:
        block.locator(".body-param-content-type select").select_option("multipart/form-data")
        block.locator("input[type=file]").set_input_files(file)
    with page.expect_response(lambda response: response.request.method == "POST") as caught:
        block.get_by_role("button", name="Execute").click()
    expect(block.locator(".live-responses-table .response .response-col_status")).to_have_text(str(caught.value.status))
    return json.loads(block.locator(".live-responses-table .highlight-code code").inner_text())


def test_swaggers_own_examples_train_and_predict(page):
    page.goto("/")
    page.locator("a[href$='docs']").first.click()
    job = execute(page, "create_job")
    assert job["status"] == "succeeded"
    reply = execute(page, "predict")
    assert (reply["model_id"], len(reply["predictions"])) == (job["model_id"], 2)


def test_swagger_goes_from_upload_to_prediction(page):
    page.goto("/docs")
    assert execute(page, "create_dataset", HOUSES)["rows"] == 300
    assert execute(page, "create_job", HOUSES)["status"] == "succeeded"
    assert len(execute(page, "predict", HOUSES.with_name("new_houses.csv"))["predictions"]) == 5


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
