"""The life of a job, on two replicas and a worker that were started at the same moment."""

import itertools
import json
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook, WebhookVerificationError

from tests.harness import ok, refusal, wait_until
from tests.operations.backends import start_together
from tests.operations.jobs import MANY_ROWS, ROW, TABLE, children, ended, held, is_alive, queue, queue_long, reaches

QUEUE_BOUND = 3
SECRET = "whsec_" + "QUJD" * 8


@pytest.fixture(scope="module")
def cluster(shared):
    shared.settings |= {"max_queued_jobs": QUEUE_BOUND, "webhook_hosts": "127.0.0.1", "webhook_secret": SECRET}
    return start_together(shared.add(workers=0), shared.add(workers=0), shared.add("worker", cleanup_seconds=1))


@pytest.fixture
def api(cluster):
    return cluster[0].api


@pytest.fixture
def other(cluster):
    return cluster[1].api


@pytest.fixture
def worker(cluster, api):
    """Idle, with one warm child."""
    api.train(TABLE, target="y")
    return cluster[2]


def count(api, kind):
    return len(api.read(f"/{kind}", limit=1000)["items"])


def retry_times(shared, job):
    query = "SELECT delay_until_epoch_ms FROM dbos.workflow_status WHERE workflow_uuid = :id"
    return shared.sql(query, id=f"{job['id']}-notify-1")


def within_a_second(condition):
    """Fails only on a wrong answer to a question that was asked after the second was over."""
    deadline = time.monotonic() + 1
    while True:
        asked = time.monotonic()
        if condition():
            return
        assert asked < deadline
        time.sleep(0.02)


class TestRunning:
    def test_processes_that_start_together_share_their_work(self, cluster, api, other):
        job = ended(other, queue(api))
        assert (job["status"], job["progress"], job["attempts"], job["error"]) == ("succeeded", 1, 1, None)
        assert job["created_at"] <= job["started_at"] <= job["finished_at"]
        model = {"id": job["model_id"]}
        assert api.predict(model, ROW) == other.predict(model, ROW)
        assert not [service.log() for service in cluster if '"level": "error"' in service.log()]

    def test_wait_gives_up_on_time_and_answers_when_the_job_ends(self, api, other, worker):
        with ThreadPoolExecutor() as pool:
            with held(worker):
                job = ok(api.submit(TABLE, target="y", wait=0.2), 202)
                waiting = pool.submit(other.read, f"/jobs/{job['id']}", wait=140)
                reaches(api, job, status="running")
                assert not waiting.done()
            assert waiting.result(30)["status"] == "succeeded"

    def test_progress_rises_and_cancel_frees_the_processor(self, shared, api, other, worker):
        [child], files = children(worker), shared.stored("models")
        job = queue_long(api)
        first = reaches(api, job, stage="validating")["progress"]
        assert 0 < first < 1
        wait_until(lambda: api.read(f"/jobs/{job['id']}")["progress"] > first, 60)
        assert is_alive(child)
        assert ok(other.post(f"/jobs/{job['id']}/cancel"))["status"] == "cancelled"
        within_a_second(lambda: not is_alive(child))
        assert shared.stored("models") == files
        api.train(TABLE, target="y")
        assert reaches(api, job, status="cancelled")["model_id"] is None

    def test_a_cancelled_job_never_starts_and_final_states_stay(self, api, worker):
        with held(worker):
            running = reaches(api, queue(api), status="running")
            waiting = queue(api)
            assert "Cancel it first" in refusal(api.delete(f"/jobs/{waiting['id']}"), 409)
            assert ok(api.post(f"/jobs/{waiting['id']}/cancel")) == ok(api.post(f"/jobs/{waiting['id']}/cancel"))
        api.train(TABLE, target="y")
        assert reaches(api, waiting, status="cancelled")["attempts"] == 0
        assert "already succeeded" in refusal(api.post(f"/jobs/{running['id']}/cancel"), 409)
        model = ended(api, running)["model_id"]
        assert api.delete(f"/jobs/{running['id']}").status_code == 204
        refusal(api.get(f"/jobs/{running['id']}"), 404)
        api.predict({"id": model}, ROW)

    def test_a_job_that_kills_its_process_fails_after_three_attempts(self, api, worker):
        job, behind = queue_long(api), queue(api)
        for attempt in (1, 2, 3):
            reaches(api, job, attempts=attempt, status="running")
            [child] = children(worker)
            child.kill()
        job = ended(api, job)
        assert (job["status"], job["attempts"]) == ("failed", 3)
        assert "SIGKILL" in job["error"]
        assert ended(api, behind)["status"] == "succeeded"

    def test_crashes_under_a_worker_that_was_lost_are_not_held_against_the_job(self, shared, api, worker):
        with held(worker):
            reaches(api, queue(api), status="running")
            job = queue_long(api)
            shared.sql("UPDATE jobs SET attempts = 2, crashes = 2, worker_id = 'run_lost' WHERE id = :id", id=job["id"])
        reaches(api, job, attempts=3, status="running")
        [child] = children(worker)
        child.kill()
        reaches(api, job, attempts=4, status="running")
        ok(api.post(f"/jobs/{job['id']}/cancel"))

    def test_a_timeout_kills_the_work_and_is_not_retried(self, api, worker):
        with held(worker) as [child]:
            job = ended(api, queue(api, timeout_seconds=0.3))
            wait_until(lambda: not is_alive(child))
        assert (job["status"], job["attempts"]) == ("failed", 1)
        assert "timeout_seconds" in job["error"]

    def test_jobs_whose_dataset_is_deleted_say_so(self, api, worker):
        dataset = api.upload(TABLE)["id"]
        earlier = api.train(dataset_id=dataset, target="y")
        with held(worker):
            running = reaches(api, queue(api, dataset_id=dataset), status="running")
            waiting = queue(api, dataset_id=dataset)
            assert api.delete(f"/datasets/{dataset}").status_code == 204
        for job in (ended(api, running), ended(api, waiting)):
            assert (job["status"], job["attempts"]) == ("failed", 1)
            assert f"{dataset} was deleted" in job["error"]
        api.predict(earlier, ROW)

    def test_a_job_that_the_engine_gave_up_on_is_queued_again(self, shared, api, worker):
        with held(worker):
            reaches(api, queue(api), status="running")
            job = queue(api)
            shared.sql(
                "UPDATE dbos.workflow_status SET status = 'MAX_RECOVERY_ATTEMPTS_EXCEEDED' WHERE workflow_uuid = :id",
                id=job["id"],
            )
        assert ended(api, job)["status"] == "succeeded"

    def test_old_engine_records_go_and_the_job_stays(self, shared, api, worker):
        query = "SELECT status FROM dbos.workflow_status WHERE workflow_uuid = :id"
        with held(worker):
            job = queue(api)
            assert shared.sql(query, id=job["id"])
        wait_until(lambda: not shared.sql(query, id=job["id"]))
        api.predict({"id": ended(api, job)["model_id"]}, ROW)


class TestCallers:
    @pytest.mark.parametrize("kind", ["jobs", "datasets"])
    def test_one_key_sent_at_once_makes_one_resource(self, shared, api, other, kind):
        body = {"data": TABLE} | ({"target": "y"} if kind == "jobs" else {})
        headers, before, files = {"Idempotency-Key": "once"}, count(api, kind), shared.stored("datasets")
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(lambda client: client.post(f"/{kind}", json=body, headers=headers), [api, other] * 4)
            assert len({ok(reply, 201, 202)["id"] for reply in replies}) == 1
        assert count(api, kind) == before + 1
        assert len(shared.stored("datasets") - files) == 1
        for change in ({"data": TABLE | {"x": [0, *TABLE["x"][1:]]}}, {"target": "x"})[: len(body)]:
            assert "Idempotency-Key" in refusal(other.post(f"/{kind}", json=body | change, headers=headers))

    def test_a_full_queue_answers_429_and_keeps_nothing(self, shared, api, other, worker):
        with held(worker), ThreadPoolExecutor(8) as pool:
            key = {"Idempotency-Key": "before the queue filled"}
            first = reaches(api, queue(api, headers=key), status="running")
            datasets, files = count(api, "datasets"), shared.stored("datasets")
            replies = list(pool.map(lambda client: client.submit(TABLE, target="y"), [api, other] * 4))
            accepted = [reply.json() for reply in replies if reply.status_code == 202]
            assert len(accepted) == count(api, "datasets") - datasets == QUEUE_BOUND
            assert len(shared.stored("datasets") - files) == QUEUE_BOUND
            for reply in (reply for reply in replies if reply.status_code != 202):
                assert "queue is full" in refusal(reply, 429)
                assert int(reply.headers["retry-after"]) > 0
            assert queue(api, headers=key)["id"] == first["id"]
        assert {ended(api, job)["status"] for job in accepted} == {"succeeded"}

    def test_metrics_count_the_whole_deployment(self, api, other, worker):
        with held(worker):
            reaches(api, queue(api), status="running")
            last = queue(api)
            other.get("/jobs/private-text")
            text = other.get("/metrics").text
        families = text_string_to_metric_families(text)
        values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
        assert values["shrinkage_jobs", "queued"] == values["shrinkage_jobs", "running"] == 1
        assert values["shrinkage_workers",] == values["shrinkage_database_up",] == 1
        assert values["shrinkage_queue_seconds",] > 0
        assert values["shrinkage_datasets",] == count(api, "datasets")
        assert values["shrinkage_request_seconds_count", "GET", "/jobs/{job_id}", "404"] == 1
        assert "private-text" not in text
        ended(api, last)


class TestWebhooks:
    @pytest.mark.parametrize("status", ["succeeded", "failed", "cancelled"])
    def test_the_reference_library_verifies_each_ending(self, api, worker, receiver, status):
        with held(worker):
            job = queue(api, webhook_url=f"{receiver.url}/hook?a=1", timeout_seconds=0.1 if status == "failed" else 60)
            if status == "cancelled":
                ok(api.post(f"/jobs/{job['id']}/cancel"))
            if status != "succeeded":
                ended(api, job)
        job = reaches(api, job, webhook_status="delivered")
        [(path, headers, body)] = receiver.deliveries
        event = Webhook(SECRET).verify(body, headers)
        assert (path, event["type"]) == ("/hook?a=1", f"job.{status}")
        assert event["data"] == job | {"webhook_status": "pending"}
        with pytest.raises(WebhookVerificationError):
            Webhook(SECRET).verify(body + b" ", headers)

    def test_a_redirect_is_not_followed_but_tried_again(self, api, receiver):
        receiver.status = 307
        job = queue(api, webhook_url=f"{receiver.url}/hook")
        wait_until(lambda: receiver.deliveries)
        receiver.status = 200
        reaches(api, job, webhook_status="delivered")
        assert {(each.path, each.headers["webhook-id"]) for each in receiver.deliveries} == {
            ("/hook", f"msg_{job['id']}")
        }
        assert len(receiver.deliveries) > 1

    def test_a_receiver_that_is_gone_is_not_called_again(self, shared, api, receiver):
        receiver.status = 410
        job = reaches(api, queue(api, webhook_url=receiver.url), webhook_status="failed")
        assert len(receiver.deliveries) == 1
        assert not retry_times(shared, job)

    @pytest.mark.parametrize(
        ("retry_after", "seconds"), [("900", 900), ("date", 600), ("9" * 400, 86_400), ("soon", 1), ("0", 1)]
    )
    def test_the_next_try_waits_as_long_as_the_receiver_asks(self, shared, api, receiver, retry_after, seconds):
        asked = time.time()
        receiver.status = 429
        receiver.retry_after = formatdate(asked + seconds, usegmt=True) if retry_after == "date" else retry_after
        job = queue(api, webhook_url=receiver.url)
        [due] = wait_until(lambda: retry_times(shared, job))
        assert asked + seconds - 1 <= due / 1000 <= time.time() + seconds
        api.delete(f"/jobs/{job['id']}")

    def test_a_slow_receiver_holds_no_training_slot(self, cluster, api, receiver):
        receiver.may_answer.clear()
        job = queue(api, webhook_url=receiver.url)
        wait_until(lambda: receiver.deliveries)
        api.train(TABLE, target="y")
        receiver.may_answer.set()
        reaches(api, job, webhook_status="delivered")
        assert len(receiver.deliveries) == 1  # So the first had not timed out before the next job ran.

    @pytest.mark.parametrize("url", ["http://localhost:{}/", "http://127.0.0.1@localhost:{}/", "ftp://127.0.0.1:{}/"])
    def test_only_listed_hosts_are_accepted(self, api, receiver, url):
        assert "webhook_url" in refusal(api.submit(TABLE, target="y", webhook_url=url.format(receiver.server_port)))


class TestModelsAcrossReplicas:
    def test_a_deletion_reaches_the_other_cache(self, shared, api, other):
        model = api.train(TABLE, target="y")
        other.predict(model, ROW)
        assert api.delete(f"/models/{model['id']}").status_code == 204
        refusal(api.send_table(f"/models/{model['id']}/predict", ROW), 404)
        within_a_second(lambda: other.send_table(f"/models/{model['id']}/predict", ROW).status_code == 404)
        assert not [name for name in shared.stored("models") if model["id"] in name]

    def test_a_model_that_another_replica_replaces_and_deletes_is_never_called_damaged(self, cluster, api, other):
        old, new = api.train(TABLE, target="y", name="replaced"), api.train(TABLE, target="y")
        other.predict({"id": "replaced"}, ROW)
        ok(api.put("/aliases/replaced", json={"model_id": new["id"]}))
        assert api.delete(f"/models/{old['id']}?force=true").status_code == 204
        assert other.predict({"id": "replaced"}, MANY_ROWS, interval=0.5)["model_id"] in (old["id"], new["id"])

        def is_gone():
            status = other.send_table(f"/models/{old['id']}/predict", MANY_ROWS).status_code
            assert status in (200, 404)
            return status == 404

        wait_until(is_gone)
        wait_until(lambda: not list(cluster[1].data_dir.rglob(f"{old['id']}*")))

    def test_an_alias_moves_rolls_back_and_goes_on_every_replica(self, api, other):
        def serving(client):
            return client.send_table("/models/live/predict", ROW).json().get("model_id")

        def check(model):
            assert serving(api) == model
            within_a_second(lambda: serving(other) == model)

        first = api.train(TABLE, target="y", name="live")["id"]
        check(first)
        assert "no earlier model" in refusal(api.post("/aliases/live/rollback"), 409)
        second = api.train(TABLE, target="y", name="live")["id"]
        check(second)
        assert ok(api.post("/aliases/live/rollback"))["previous_model_id"] == second
        check(first)
        for _ in range(2):  # A repeated move must not forget the way back.
            assert ok(api.put("/aliases/live", json={"model_id": second}))["previous_model_id"] == first
        check(second)
        assert other.read("/models/live")["id"] == other.read("/aliases/live")["model_id"] == second
        assert api.delete("/aliases/live").status_code == 204
        check(None)

    def test_a_model_under_an_alias_cannot_be_deleted(self, api, other):
        first, second = (api.train(TABLE, target="y", name="kept") for _ in range(2))
        for name in (second["id"], "kept"):
            assert "'kept'" in refusal(other.delete(f"/models/{name}"), 409)
        other.predict(second, ROW)
        assert "'kept' would roll back to" in refusal(api.delete(f"/models/{first['id']}"), 409)
        other.predict(first, ROW)
        assert api.delete(f"/models/{first['id']}?force=true").status_code == 204
        assert "no earlier model" in refusal(api.post("/aliases/kept/rollback"), 409)
        assert "kept" in [alias["name"] for alias in api.read("/aliases")["items"]]

    def test_of_moves_that_expect_the_same_model_one_wins_and_all_are_in_the_history(self, api, other):
        first = api.train(TABLE, target="y", name="raced")
        rivals = [api.train(TABLE, target="y")["id"] for _ in range(4)]
        unmoved = {"If-Match": api.get("/aliases/raced").headers["etag"]}

        def move(client, model_id, headers=unmoved, name="raced"):
            return client.put(f"/aliases/{name}", json={"model_id": model_id}, headers=headers)

        with ThreadPoolExecutor() as pool:
            replies = list(pool.map(move, [api, other] * 2, rivals))
        [won] = [reply for reply in replies if reply.is_success]
        winner = won.json()["model_id"]
        assert all(winner in refusal(reply, 412) for reply in replies if reply is not won)
        refusal(move(api, winner, {"If-None-Match": "*"}), 412)
        refusal(move(api, winner, {"If-Match": "*"}, "never-made"), 412)
        refusal(api.delete("/aliases/raced", headers=unmoved), 412)
        ok(move(api, winner, {}))
        for status in (200, 412):  # So a rollback is safe to send twice.
            ok(api.post("/aliases/raced/rollback", headers={"If-Match": won.headers["etag"]}), status)
        assert api.delete("/aliases/raced", headers=unmoved).status_code == 204

        page = other.read("/aliases/raced/history", limit=3)
        moves = page["items"] + other.read("/aliases/raced/history", cursor=page["next"])["items"]
        assert [(own["cause"], own["previous_model_id"], own["model_id"], own["job_id"]) for own in moves] == [
            ("delete", first["id"], None, None),
            ("rollback", winner, first["id"], None),
            ("put", first["id"], winner, None),
            ("job", None, first["id"], first["job_id"]),
        ]
        refusal(api.get("/aliases/never-made/history"), 404)

    def test_lists_filter_by_label_target_name_and_words(self, api):
        table = TABLE | {"Größe": TABLE["y"]}
        common = {"dataset_id": api.upload(table)["id"], "features": "x"}
        one = api.train(**common, target="Größe", name="found", labels={"team": "a:b", "note": "50%\0'"})
        two = api.train(**common, target="y", labels={"team": "a", "note": "505"})
        for query, expected in [
            ({"label": "team"}, [two, one]),
            ({"label": "team:a"}, [two]),
            ({"label": ["team:a:b", "note:50%\0'"]}, [one]),
            ({"label": ["team:a:b", "note:505"]}, []),
            ({"target": "Größe"}, [one]),
            ({"name": "found"}, [one]),
            ({"dataset_id": common["dataset_id"]}, [two, one]),
            ({"search": "GRÖSS team"}, [one]),
            ({"search": "50%"}, [one]),
        ]:
            assert api.read("/models", **query)["items"] == expected, query
            shown = [[own[key] for key in ("target", "name", "labels")] for own in api.read("/jobs", **query)["items"]]
            assert shown == [[own[key] for key in ("target", "name", "labels")] for own in expected]
        assert "no colon" in refusal(api.submit(**common, target="y", labels={"a:b": "c"}))

    def test_a_job_that_fails_leaves_its_alias_alone(self, api, worker):
        model = api.train(TABLE, target="y", name="steady")
        with held(worker):
            assert ended(api, queue(api, name="steady", timeout_seconds=0.1))["status"] == "failed"
        assert api.read("/aliases/steady")["model_id"] == model["id"]

    def test_wrong_aliases_are_refused(self, api):
        model = api.train(TABLE, target="y")["id"]
        refusal(api.put("/aliases/new", json={"model_id": "mdl_absent"}), 404)
        refusal(api.put("/aliases/new", json={"model_id": "nul\0"}), 404)
        refusal(api.get("/aliases/new"), 404)
        assert "mdl_" in refusal(api.put(f"/aliases/{model}", json={"model_id": model}))

    @pytest.mark.parametrize("name", ["my model", "-live", "größe", "x" * 65])
    def test_a_wrong_name_is_explained_in_words(self, api, name):
        path = f"/aliases/{name}"
        replies = (
            api.get(path),
            api.put(path, json={"model_id": "live"}),
            api.post(f"{path}/rollback"),
            api.delete(path),
        )
        for reply in (api.submit(TABLE, target="y", name=name), *replies):
            assert "`name`: an alias has up to 64 unaccented letters" in refusal(reply)

    def test_an_id_of_another_kind_leads_to_the_right_one(self, api):
        job = ended(api, queue(api))
        ids = {"job": job["id"], "model": job["model_id"], "dataset": job["dataset_id"]}
        for given, wanted in itertools.permutations(ids, 2):
            detail = refusal(api.get(f"/{wanted}s/{ids[given]}"), 404)
            assert f"the id of a {given}" in detail
            if given == "dataset":
                assert "`dataset_id` to POST /jobs" in detail
            else:
                field, path = re.search(r"`(\w+)` that GET (\S+)", detail).groups()
                assert api.read(path)[field] == ids[wanted]
        assert "`model_id`" in refusal(api.send_table(f"/models/{job['id']}/predict", ROW), 404)
        assert "`model_id`" in refusal(api.put("/aliases/new", json={"model_id": job["id"]}), 404)
        assert "`dataset_id`" in refusal(api.submit(dataset_id=job["model_id"], target="y"), 404)

    def test_rollbacks_at_once_each_take_effect(self, api, other):
        models = [api.train(TABLE, target="y", name="swing")["id"] for _ in range(2)]
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(lambda client: ok(client.post("/aliases/swing/rollback")), [api, other] * 20)
            assert Counter(reply["model_id"] for reply in replies) == dict.fromkeys(models, 20)
        assert api.read("/aliases/swing")["model_id"] == models[1]

    @pytest.mark.parametrize("harm", ["damaged", "missing"])
    def test_a_harmed_model_file_is_named_and_harms_no_other(self, shared, api, harm):
        harmed, sound = (api.train(TABLE, target="y") for _ in range(2))
        path = f"{shared.root}/models/{harmed['id']}.joblib"
        content = shared.files.cat_file(path)
        shared.files.rm_file(path)
        if harm == "damaged":
            shared.files.pipe_file(path, content[:-40] + bytes([content[-40] ^ 1]) + content[-39:])
        assert f"{harmed['id']}.joblib is {harm}" in refusal(
            api.send_table(f"/models/{harmed['id']}/predict", ROW), 503
        )
        expected = api.predict(sound, ROW)["predictions"]
        shared.files.pipe_file(path, content)
        assert api.predict(harmed, ROW)["predictions"] == expected

    def test_a_damaged_dataset_file_is_named(self, shared, api):
        dataset = api.upload(TABLE)["id"]
        shared.files.pipe_file(f"{shared.root}/datasets/{dataset}.parquet", b"not Parquet at all")
        assert f"{dataset} is damaged" in refusal(api.get(f"/datasets/{dataset}/rows"), 409)


def test_logs_are_json_and_follow_a_job_from_its_request(cluster, api):
    reply = api.submit(TABLE, target="y", wait=60, headers={"X-Request-Id": "trace-1"})
    job = ok(reply)["id"]
    assert reply.headers["x-request-id"] == "trace-1"
    wait_until(lambda: cluster[2].log().count(job) == 2)
    lines = [json.loads(line) for service in cluster for line in service.log().splitlines()]
    story = [(line["event"], line.get("request_id")) for line in lines if line.get("job_id") == job]
    assert story == [("job queued", "trace-1"), ("job started", None), ("job succeeded", None)]
