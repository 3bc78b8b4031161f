"""Who gets in, and what the logs give away."""

import json
import subprocess
from contextlib import suppress

import pytest

from service.api.middleware.access import Access
from service.errors import Forbidden, Unauthorized
from service.jobs.queue import open_queue
from service.settings import Settings
from tests.harness import SHRINKAGE, Api, Service, ok, refusal
from tests.operations.jobs import ROW, TABLE

KEY, SECOND_KEY, PREDICT_KEY = "full-key-one", "full-key-two", "key-of-an-app"
PROXY_HEADERS = [
    "Forwarded",
    "X-Forwarded-For",
    "x-forwarded-host",
    "X-Forwarded-Proto",
    "X-Real-IP",
    "Via",
    "CF-Connecting-IP",
]


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    settings = {"api_keys": f"{KEY}, {SECOND_KEY}", "predict_keys": PREDICT_KEY, "log_level": "debug"}
    with Service(tmp_path_factory.mktemp("keyed") / "data", **settings) as running:
        yield running


@pytest.fixture(scope="module")
def admin(keyed):
    with Api(base_url=keyed.url, headers=bearer(KEY), timeout=150, trust_env=False) as client:
        client.train(TABLE, target="y", name="live")
        client.predict({"id": "live"}, ROW)  # Cached, so that the quick route is the one to guard.
        yield client


@pytest.fixture(scope="module")
def routes(keyed):
    """Every documented method and path."""
    paths = keyed.api.read("/openapi.json")["paths"]
    return [(method.upper(), path.replace("{model_id}", "live")) for path in paths for method in paths[path]]


class TestWithKeys:
    @pytest.mark.parametrize("headers", [{}, bearer("wrong"), bearer(KEY[:-1]), {"Authorization": KEY}])
    def test_only_health_and_docs_are_open(self, keyed, admin, routes, headers):
        replies = {route: keyed.api.request(*route, headers=headers, json={"data": ROW}) for route in routes}
        assert {path for (_, path), reply in replies.items() if reply.status_code != 401} == {
            "/health/live",
            "/health/ready",
            "/v2/health/live",
            "/v2/health/ready",
        }
        assert "Bearer" in refusal(replies["GET", "/jobs"], 401)
        assert replies["GET", "/jobs"].headers["www-authenticate"] == "Bearer"
        for path in ("/docs", "/docs/assets/swagger-ui-bundle.js"):
            assert keyed.api.get(path, headers=headers).status_code == 200

    def test_each_key_works_under_any_host(self, keyed):
        for key in (KEY, SECOND_KEY):
            ok(keyed.api.get("/jobs", headers=bearer(key) | {"Host": "models.example"}))

    def test_a_predict_key_only_predicts(self, keyed, admin, routes):
        replies = {
            route: keyed.api.request(*route, headers=bearer(PREDICT_KEY), json={"data": ROW}) for route in routes
        }
        assert {path: reply.status_code for (_, path), reply in replies.items() if reply.status_code != 403} == {
            "/models/live/predict": 200,
            "/health/live": 200,
            "/health/ready": 200,
            "/models/live/signature": 200,
            "/v2/models/live/infer": 422,
            **dict.fromkeys(["/v2", "/v2/health/live", "/v2/health/ready"], 200),
            **dict.fromkeys(["/v2/models/live", "/v2/models/live/ready"], 200),
        }

    def test_a_predict_key_cannot_read_a_stored_table_through_predictions(self, keyed, admin):
        query = {"dataset_id": admin.read("/models/live")["dataset_id"], "keep": "y"}
        assert ok(admin.post("/models/live/predict", params=query))["kept"] == {"y": TABLE["y"]}
        refusal(keyed.api.post("/models/live/predict", params=query, headers=bearer(PREDICT_KEY)), 403)

    def test_swagger_offers_authorize(self, keyed):
        document = keyed.api.read("/openapi.json")
        [(name, scheme)] = document["components"]["securitySchemes"].items()
        assert (scheme["type"], scheme["scheme"]) == ("http", "bearer")
        assert {name: []} in document["security"]

    @pytest.mark.parametrize("page", ["/", "/models/live/report", "/models/live/plots/cv.svg"])
    def test_a_browser_is_asked_for_the_key_as_a_password(self, keyed, admin, page):
        assert keyed.api.get(page).headers["www-authenticate"].startswith("Basic ")
        statuses = [keyed.api.get(page, auth=("anyone", key)).status_code for key in (KEY, "wrong", "", PREDICT_KEY)]
        assert statuses == [200, 401, 401, 401]

    def test_a_password_that_the_browser_remembers_changes_nothing(self, keyed, admin):
        refusal(keyed.api.post("/aliases/live/rollback", auth=("", KEY)), 401)
        refusal(keyed.api.delete("/aliases/live", auth=("", KEY)), 401)
        refusal(keyed.api.get("/", headers={"Authorization": "Basic ?a"}), 401)

    def test_no_key_or_cell_reaches_the_log_or_the_metrics(self, keyed, admin):
        table = TABLE | {"town": ["cell-north", "cell-south"] * 5}
        model = admin.train(table, target="y")
        admin.predict(model, [{"x": 987654.321, "town": "cell-unseen"}])
        assert "cell-text" in refusal(admin.send_table(f"/models/{model['id']}/predict", b"x,town\ncell-text,a\n"))
        refusal(admin.submit(table, target="town", family="poisson"))
        refusal(admin.get(f"/jobs/{KEY}", params={"key": KEY}))
        refusal(admin.get("/cell-in-a-path", headers=bearer("mistyped-key")), 401)
        metrics = admin.get("/metrics").text
        assert {401, 422, 200} <= {json.loads(line).get("status") for line in keyed.log().splitlines()}
        for secret in (KEY, PREDICT_KEY, "mistyped-key", "cell-", "987654.321"):
            assert secret not in keyed.log() + metrics


class TestOnLoopbackWithoutKeys:
    @pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"])
    def test_local_names_get_in(self, api, host):
        ok(api.get("/aliases", headers={"Host": host, "Origin": f"http://{host}"}))

    @pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "127.0.0.1.other.example", "["])
    def test_a_foreign_host_is_refused(self, api, host):
        assert "Host" in refusal(api.get("/aliases", headers={"Host": host}), 403)

    @pytest.mark.parametrize("origin", ["http://other.example", "null", "http://127.0.0.1:1"])
    def test_a_foreign_origin_is_refused(self, api, origin):
        assert "Origin" in refusal(api.submit(TABLE, target="y", headers={"Origin": origin}), 403)

    @pytest.mark.parametrize("header", PROXY_HEADERS)
    def test_a_forwarded_request_needs_a_key_except_for_health(self, api, header):
        model = api.train(TABLE, target="y")
        api.predict(model, ROW)  # Cached, so that the quick route is the one to guard.
        assert "proxy" in refusal(api.send_table(f"/models/{model['id']}/predict", ROW, {header: "127.0.0.1"}), 401)
        refusal(api.get("/jobs", headers={header: ""} | bearer("wrong")), 401)
        ok(api.get("/health/ready", headers={header: "127.0.0.1", "Host": "models.example"}))

    def test_no_webhook_host_is_allowed_by_default(self, api, receiver):
        assert "SHRINKAGE_WEBHOOK_HOSTS" in refusal(api.submit(TABLE, target="y", webhook_url=receiver.url))


class TestTheGeneratedKey:
    """Nothing listens here: the address is only a setting."""

    @staticmethod
    def admits(folder, keys, **settings):
        store = open_queue(Settings(data_dir=folder, **settings)).store
        access, admitted = Access(store), []
        store.database.engine.dispose()
        for key in keys:
            with suppress(Unauthorized, Forbidden):
                scope = {"method": "GET", "path": "/jobs", "http_version": "1.1"}
                access.check(scope, {b"host": b"localhost", b"authorization": f"Bearer {key}".encode()})
                admitted.append(key)
        return admitted

    @pytest.mark.parametrize(
        "settings", [{"host": "0.0.0.0"}, {"host": ""}, {"host": "::", "api_keys": ","}, {"predict_keys": "app"}]
    )
    def test_it_is_made_once_printed_once_and_kept(self, tmp_path, capsys, settings):
        assert self.admits(tmp_path, [""], **settings) == []
        key = capsys.readouterr().out.split()[-1]
        assert len(key) > 40
        assert self.admits(tmp_path, ["", "app", key], **settings) == [key]
        assert key not in capsys.readouterr().out
        assert self.admits(tmp_path, [key, "own"], host="0.0.0.0", api_keys="own") == ["own"]

    def test_only_the_owner_can_read_it_back(self, tmp_path):
        tmp_path.chmod(0o755)
        command = [SHRINKAGE, "secrets", "--data-dir", tmp_path]
        assert "No service has run" in subprocess.run(command, capture_output=True, text=True).stderr
        assert self.admits(tmp_path, [""], host="0.0.0.0") == []
        shown = subprocess.run(command, capture_output=True, text=True).stdout
        key = shown.removeprefix("API key: ").split()[0]
        assert self.admits(tmp_path, ["", key], host="0.0.0.0") == [key]
        assert (tmp_path / "shrinkage.sqlite").stat().st_mode & 0o077 == 0
