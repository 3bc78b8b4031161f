"""Behind a real nginx with TLS: keys, a path prefix, and signing in and out."""

import subprocess

import pytest
from playwright.sync_api import expect

from service.api.app import SECTIONS
from service.api.middleware.addresses import Prefix
from tests.browser import Operation, Prompt, new_page
from tests.harness import SHRINKAGE, Service, ok, refusal
from tests.nginx import FORWARDING, Nginx
from tests.operations.jobs import ROW, TABLE

PREFIX, KEY, PREDICT_KEY = "/ml/prices", "full-key", "key-of-an-app"


@pytest.fixture(scope="module")
def own_key(service):
    shown = subprocess.run([SHRINKAGE, "secrets", "--data-dir", service.data_dir], capture_output=True, text=True)
    return shown.stdout.removeprefix("API key: ").split()[0]


@pytest.mark.parametrize("directives", [FORWARDING, ""], ids=["forwarding headers", "bare proxy_pass"])
def test_a_proxy_does_not_open_a_service_without_keys(service, own_key, tmp_path, directives):
    with Nginx(tmp_path, service.url, directives=directives) as proxy:
        assert "shrinkage secrets" in refusal(proxy.api.get("/jobs"), 401)
        refusal(proxy.api.submit(TABLE, target="y"), 401)
        for path in ("/health/live", "/health/ready", "/openapi.json"):
            ok(proxy.api.get(path))
        ok(proxy.api.get("/jobs", headers={"Authorization": f"Bearer {own_key}"}))
        assert proxy.api.get("/", auth=("me", own_key)).status_code == 200
    assert own_key not in service.log()


@pytest.fixture(scope="module")
def prefixed(tmp_path_factory):
    settings = {"root_path": PREFIX, "api_keys": KEY, "predict_keys": PREDICT_KEY}
    with Service(tmp_path_factory.mktemp("prefixed") / "data", **settings) as running:
        running.api.headers["Authorization"] = f"Bearer {KEY}"
        running.api.train(TABLE, target="y", name="live")
        yield running


@pytest.fixture(scope="module", params=["/", ""], ids=["stripped", "kept"])
def proxy(prefixed, request, tmp_path_factory):
    with Nginx(tmp_path_factory.mktemp("nginx"), prefixed.url + request.param, PREFIX) as running:
        running.api.headers["Authorization"] = f"Bearer {KEY}"
        yield running


class TestUnderAPrefix:
    @pytest.mark.parametrize("path", ["/jobs", "/jobs/", "/datasets/"])
    def test_location_leads_to_what_was_made(self, proxy, path):
        reply = proxy.api.post(path, json={"data": TABLE} | ({"target": "y"} if "jobs" in path else {}))
        made = ok(reply, 201, 202)
        assert ok(proxy.api.get(reply.url.join(reply.headers["location"])))["id"] == made["id"]

    def test_a_predict_key_predicts_and_no_more(self, proxy):
        headers = {"Authorization": f"Bearer {PREDICT_KEY}"}
        for _ in ("loading the model", "by the quick route"):
            assert len(ok(proxy.api.send_table("/models/live/predict", ROW, headers))["predictions"]) == 1
        refusal(proxy.api.get("/models/live", headers=headers), 403)
        ok(proxy.api.get("/health/ready", headers={"Authorization": ""}))

    def test_a_page_with_a_stray_slash_leads_to_itself(self, proxy):
        reply = proxy.api.get("/models/live/report/?lambda=1se")
        assert str(reply.next_request.url) == f"{proxy.url}/models/live/report?lambda=1se"

    def test_the_browser_asks_until_it_has_a_full_key_and_forgets_it_on_signing_out(self, proxy):
        with new_page(proxy.url) as page:
            prompt = Prompt(page)
            prompt.answers = ["wrong", PREDICT_KEY]
            assert (page.goto("models/live/report").status, prompt.times_opened) == (401, 3)
            expect(page.locator("main")).to_contain_text("This key can only predict")

            prompt.answers = [KEY]
            page.get_by_role("link", name="Sign in").click()
            page.get_by_role("link", name="Summary").click()
            expect(page.locator("body")).to_contain_text("lambda_min")
            page.goto("")
            page.locator("a[href$='/report']").first.click()
            page.get_by_role("link", name="Sign out").click()
            expect(page.locator("main")).to_contain_text("You are signed out")
            assert prompt.times_opened == 4
            assert [page.goto(path).status for path in ("models/live/report", "", "jobs")] == [401, 401, 401]

    def test_swagger_works_between_authorize_and_logout(self, proxy):
        with new_page(proxy.url) as page:
            prompt = Prompt(page)
            prompt.answers = [KEY]
            page.goto("")
            page.locator("a[href$='docs']").first.click()
            dialog = page.locator(".modal-ux")
            page.locator(".btn.authorize").click()
            dialog.locator("input").fill(KEY)
            dialog.get_by_text("Authorize", exact=True).click()
            dialog.get_by_text("Close", exact=True).click()
            assert len(Operation(page, "predict").result()["predictions"]) == 2

            page.locator(".btn.authorize").click()
            dialog.get_by_text("Logout").click()
            dialog.get_by_text("Close", exact=True).click()
            assert [Operation(page, name).execute() for name in ("list_jobs", "predict")] == [401, 401]
            assert (prompt.times_opened, page.goto("").status) == (1, 401)


def test_the_bare_prefix_leads_to_the_home_page(prefixed):
    assert prefixed.api.get(PREFIX).headers["location"] == f"{PREFIX}/"


@pytest.mark.parametrize("prefix", ["/api", "/models", "/jobs/models", "/model"])
@pytest.mark.parametrize("path", ["/", "/models", "/jobs", "/models/live/predict", "/docs/assets/swagger-ui.css"])
def test_a_prefix_may_be_spelled_like_a_route(prefix, path):
    assert {Prefix(prefix, SECTIONS).route_path(asked) for asked in (path, prefix + path)} == {path}
