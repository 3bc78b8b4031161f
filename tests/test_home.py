"""The home page in real Chromium, over 10,000 models."""

import pytest
from playwright.sync_api import expect

from service.settings import Settings
from service.store import sql, tags
from service.store.store import Store
from tests.browser import new_page
from tests.harness import Service, ok
from tests.operations.jobs import TABLE, queue, queue_long

HOSTILE = "<img src=x onerror=alert(1)>&a=b"


def add_copies(data_dir, model, count):
    """Records of further models, without their files."""
    store = Store(Settings(data_dir=data_dir))
    row = store.fetch(sql.models, model["id"])._asdict()
    with store.transaction() as connection:
        copies = []
        for number in range(count):
            model_id, name = f"mdl_{number:024x}", f"run-{number}"
            document = row["document"].replace(model["id"], model_id).replace('"first"', f'"{name}"')
            copies.append(row | {"seq": None, "id": model_id, "document": document})
            tags.add(connection, model_id, target="y", name=name, labels={}, dataset_ids=[])
        connection.execute(sql.models.insert(), copies)
    store.database.close()


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("crowded") / "data") as service:
        first = service.api.train(TABLE, target="y", name="first")
        service.api.train(TABLE, target="y", name="labelled", labels={"note": HOSTILE})
        add_copies(service.data_dir, first, 9_998)
        with new_page(service.url) as page:
            yield service.api, page


def test_one_model_is_found_among_ten_thousand(crowded):
    _, page = crowded
    titles = page.locator("#models b")
    page.goto("/?utm_source=mail")
    expect(page.locator("#listed")).to_contain_text("10,000 models")
    expect(titles.first).to_have_text("run-9997: y")
    page.get_by_label("Search").fill("RUN-77")
    page.keyboard.press("Enter")
    expect(page.locator("#listed")).to_contain_text("111 models found")
    page.get_by_role("link", name="Older").click()
    expect(titles).to_have_text([f"run-{number}: y" for number in range(7774, 7749, -1)])

    page.goto("/?search=onerror")
    page.locator("#models").get_by_role("link", name=HOSTILE).click()
    expect(page.get_by_role("search")).to_contain_text(HOSTILE)
    expect(titles).to_have_text(["labelled: y"])
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    titles.click()
    expect(page.locator("h1")).to_contain_text("y, by")


def test_work_shows_as_it_goes_without_a_reload(crowded):
    api, page = crowded
    slow, _ = queue_long(api, name="slow"), queue(api, name="waiting")
    page.goto("/")
    page.get_by_label("Search").fill("half typed")
    expect(page.locator("#unfinished b")).to_have_text(["slow: x0", "waiting: y"])
    expect(page.locator("#unfinished progress")).to_have_count(1)
    ok(api.post(f"/jobs/{slow['id']}/cancel"))
    expect(page.locator("#models b").first).to_have_text("waiting: y")
    expect(page.locator("#unfinished li")).to_have_count(0)
    expect(page.get_by_label("Search")).to_have_value("half typed")

    model_id = api.read("/aliases/waiting")["model_id"]
    for path in ("/aliases/waiting", f"/models/{model_id}"):
        assert api.delete(path).status_code == 204
    page.reload()
    expect(page.locator("#ended li").first).to_contain_text("Its model has been deleted")
    expect(page.locator(f"a[href*='{model_id}']")).to_have_count(0)


def test_a_hostile_target_stays_text_beside_its_report(api):
    model = api.train({"x": [1, 2, 3, 5], HOSTILE: [2, 3, 5, 9]}, target=HOSTILE, cv=2)
    page = api.get("/").text
    assert f"models/{model['id']}/report" in page
    assert "onerror" in page and HOSTILE not in page
    assert 'href="docs"' in page
