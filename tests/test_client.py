"""`shrinkage train` and `shrinkage predict`, run as a user runs them."""

import csv
import io
import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest
import typer

from service.cli import app
from service.client.failures import ExitCode
from tests.harness import HOUSES, ROOT, SHRINKAGE, Service, free_port, ok

NEW_HOUSES = HOUSES.with_name("new_houses.csv")
TRAIN = ("train", HOUSES, "--target", "price")
KEY = "a-key-for-these-tests"


@contextmanager
def started(url, *arguments, key="", stdout=subprocess.PIPE):
    environment = os.environ | {"SHRINKAGE_URL": url, "SHRINKAGE_API_KEY": key, "NO_PROXY": "*"}
    pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
    with subprocess.Popen([SHRINKAGE, *arguments], env=environment, encoding="utf-8", **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, code=0, stdin=None):
    out, err = process.communicate(stdin, timeout=60)
    assert process.returncode == code, err
    assert "Traceback" not in err and not (code and out)
    return out, err


def run(url, *arguments, code=0, stdin=None, key=""):
    with started(url, *arguments, key=key) as process:
        return finish(process, code, stdin)


def await_line(process, pattern):
    for line in process.stderr:
        if match := re.search(pattern, line):
            return match
    pytest.fail(f"stderr ended without {pattern!r}")


def await_job(process):
    return await_line(process, r"^Job (\S+)$")[1]


@pytest.fixture(scope="module")
def model(api):
    return api.train(HOUSES, target="price")


def test_train_prints_the_model_and_a_summary(service, api):
    options = ("--penalty", "lasso", "--exclude", "age", "--folds", "3", "--test-fraction", "0.2")
    out, err = run(service.url, *TRAIN, *options, "--name", "from-the-client")
    model = json.loads(out)
    assert model == api.read("/models/from-the-client")
    config = model["config"]
    assert (model["penalty"], config["exclude"], config["cv"]["folds"]) == ("lasso", ["age"], 3)
    assert re.search(r"Uploading.*100%", err) and re.search(r"Training.*100%", err)
    assert re.search(rf"test .* {model['metrics']['test']['r2']:.3f}\n", err)
    assert model["warnings"] and all(warning["message"] in err for warning in model["warnings"])


@pytest.mark.parametrize("from_file", [True, False])
def test_options_override_the_config(service, tmp_path, from_file):
    text = json.dumps({"target": "price", "penalty": {"type": "lasso", "lambdas": [0.5]}, "cv": None})
    (tmp_path / "config.json").write_text(text)
    config = tmp_path / "config.json" if from_file else text
    out, err = run(service.url, "train", HOUSES, "--config", config, "--penalty=ridge", "--feature=area", "-q")
    model = json.loads(out)
    assert (model["penalty"], model["lambda"], model["metrics"]["cv"], err) == ("ridge", 0.5, None, "")


def test_both_commands_take_a_pipe_and_read_options(service):
    table = "".join(f"{x},5;{2 * x + 1}\n" for x in range(10)) + "-200;10\n"
    reading = ("-", "--no-header", "--delimiter", ";", "--decimal", ",", "--missing", "-200")
    least_squares = '{"penalty": {"lambdas": [0]}, "cv": null}'
    out, _ = run(service.url, "train", *reading, "--target=column_2", "--config", least_squares, stdin=table)
    out, _ = run(service.url, "predict", json.loads(out)["id"], *reading, stdin="1,25;0\n-200;0\n")
    assert json.loads(out)["predictions"] == pytest.approx([2.5, 10])


def test_predict_prints_what_the_service_replies(service, api, model):
    out, err = run(service.url, "predict", model["id"], NEW_HOUSES, "--lambda=1se", "--interval=0.9", "--explain")
    reply = api.predict(model, NEW_HOUSES, lambda_="1se", interval=0.9, explain=True)
    assert json.loads(out) == reply
    assert reply["warnings"] and all(warning["message"] in err for warning in reply["warnings"])


def test_predict_prints_csv(service, api, model):
    out, err = run(service.url, "predict", model["id"], NEW_HOUSES, "--format", "csv")
    reply = api.predict(model, NEW_HOUSES)
    assert [float(row["prediction"]) for row in csv.DictReader(io.StringIO(out))] == reply["predictions"]
    assert all(warning["code"] in err for warning in reply["warnings"])


def test_a_yes_no_model_has_its_own_summary_and_labels(service, api):
    policies = HOUSES.with_name("policies.csv")
    out, err = run(service.url, "train", policies, "--target=renewed", "--positive=no", "--folds=3")
    model = json.loads(out)
    assert "predicts whether renewed is no" in err
    assert re.search(rf"AUC.*\n.*\n  validation .* {model['metrics']['cv']['auc']:.3f} ", err)
    out, _ = run(service.url, "predict", model["id"], policies, "--threshold=0.3", "--scale=link")
    assert json.loads(out) == api.predict(model, policies, threshold=0.3, scale="link")


def test_train_takes_a_family_and_its_columns(service):
    family = ("--family=tweedie", "--power=1.3", "--exposure-column=years", "--offset-column=claims")
    out, err = run(service.url, "train", HOUSES.with_name("policies.csv"), "--target=cost", *family, "--folds=2")
    model = json.loads(out)
    assert [model["config"][key] for key in ("power", "exposure_column", "offset_column")] == [1.3, "years", "claims"]
    assert re.search(rf"explained\n  training .* {model['metrics']['train']['deviance_explained']:.3f}\n", err)


def test_a_month_is_uploaded_retrained_on_promoted_scored_and_rolled_back(service, api):
    def printed(*arguments):
        return json.loads(run(service.url, *arguments)[0])

    first = api.train(HOUSES, target="price", name="monthly", penalty="ridge", test=0.2)
    month = printed("upload", HOUSES.with_name("next_month.csv"))["id"]
    out, err = run(service.url, "drift", "monthly", "--dataset", month)
    assert json.loads(out) == ok(api.post("/models/monthly/drift", params={"dataset_id": month}))
    assert re.search(r"shift +psi.*\n.* age\n", err)
    datasets = ("--dataset", first["dataset_id"], "--dataset", month)
    out, err = run(service.url, "train", *datasets, "--like=monthly", "--promote=if_better", "--label=by:the:client")
    model = json.loads(out)
    assert "'monthly' moves" in err and "may have seen the test rows" in err
    assert printed("list", "models", "--label=by:the:client") == [model]
    assert printed("predict", "monthly", "--dataset", month, "--keep=id")["kept"]["id"][0] > 1000
    assert printed("signature", "monthly") == api.read("/models/monthly/signature")
    run(service.url, "alias", "monthly", "--to", first["id"], "--if-match", first["id"], code=ExitCode.REFUSED)
    assert printed("alias", "monthly", "--rollback")["model_id"] == first["id"]
    assert [move["cause"] for move in printed("alias", "monthly", "--history")] == ["rollback", "job", "job"]


def test_names_stay_text(service, tmp_path):
    target, feature = "[/bold]:smile:\x1b[2J가격", "x\x1b]0;title\x07\x9b"
    file = tmp_path / '[red]"표".jsonl'
    file.write_text("".join(json.dumps({feature: x % 7, target: x % 7 + x % 2}) + "\n" for x in range(20)))
    out, err = run(service.url, "train", file, "--target", target)
    assert json.loads(out)["target"] == target
    assert "[/bold]:smile:\\u001b[2J가격" in err and "\x1b" not in err

    screen, terminal = pty.openpty()
    arguments = ("predict", json.loads(out)["id"], file, "--explain", "--format=csv")
    with started(service.url, *arguments, stdout=terminal) as process:
        os.close(terminal)
        shown = b""
        with io.FileIO(screen) as reader, suppress(OSError):  # Linux's end of a terminal.
            while chunk := reader.read(4096):
                shown += chunk
        finish(process)
    assert rb"x\u001b]0;title\u0007\u009b" in shown


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("train", HOUSES), ExitCode.USAGE, "--target"),
        ((*TRAIN, "--config", "{oops"), ExitCode.USAGE, "--config"),
        ((*TRAIN, "--url", "localhost:80"), ExitCode.USAGE, "--url"),
        (("train", "absent.csv", "--target", "price"), ExitCode.USAGE, "absent.csv"),
        (("train", HOUSES, "--target", "prize"), ExitCode.REFUSED, "Did you mean 'price'"),
        (("predict", "no-such-model", NEW_HOUSES), ExitCode.NOT_FOUND, "no-such-model"),
    ],
)
def test_failures_have_exit_codes(service, arguments, code, message):
    assert message in run(service.url, *arguments, code=code)[1]


def test_no_service_is_reported_at_once():
    _, err = run(f"http://127.0.0.1:{free_port()}", *TRAIN, code=ExitCode.UNAVAILABLE)
    assert "shrinkage serve" in err and "Trying again" not in err


def test_a_failed_job_says_why(service):
    config = '{"timeout_seconds": 1e-6}'
    assert "failed" in run(service.url, *TRAIN, "--config", config, code=ExitCode.JOB_FAILED)[1]


class TestWhileAJobWaits:
    """Without workers a job stays queued, so nothing here races with the fit."""

    @pytest.fixture(scope="class")
    @classmethod
    def idle(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("idle") / "data"
        with Service(folder, workers=0, api_keys=KEY, max_queued_jobs=1) as running:
            running.api.headers["Authorization"] = f"Bearer {KEY}"
            yield running

    def test_a_wrong_key(self, idle):
        assert "--api-key" in run(idle.url, *TRAIN, key="wrong", code=ExitCode.NOT_ALLOWED)[1]

    def test_ctrl_c_cancels_it(self, idle):
        with started(idle.url, *TRAIN, key=KEY) as process:
            job = await_job(process)
            process.send_signal(signal.SIGINT)
            finish(process, ExitCode.INTERRUPTED)
        assert idle.api.read(f"/jobs/{job}")["status"] == "cancelled"

    def test_a_full_queue_is_tried_again(self, idle):
        blocking = ok(idle.api.submit(HOUSES, target="price"), 202)["id"]
        run(idle.url, *TRAIN, "--patience=0", key=KEY, code=ExitCode.UNAVAILABLE)
        with started(idle.url, *TRAIN, "--api-key", KEY) as process:
            await_line(process, "Trying again")
            ok(idle.api.post(f"/jobs/{blocking}/cancel"))
            ok(idle.api.post(f"/jobs/{await_job(process)}/cancel"))
            assert "cancelled" in finish(process, ExitCode.JOB_FAILED)[1]


def test_train_outlasts_a_restart(tmp_path):
    with Service(tmp_path / "data", workers=0) as service, started(service.url, *TRAIN) as process:
        job = await_job(process)
        service.kill()
        await_line(process, "Trying again")
        service.settings["workers"] = 1
        service.start()
        out, _ = finish(process)
        assert json.loads(out)["id"] == service.api.read(f"/jobs/{job}")["model_id"]


def test_commands_are_light_to_import():
    script = "import sys, service.client.commands; print(*{'httpx', 'rich', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_manual_lists_every_option_and_exit_code():
    manual = (ROOT / "docs/command-line.md").read_text()
    commands = typer.main.get_command(app).commands
    for parameter in [
        own for name in commands.keys() - {"serve", "worker", "secrets"} for own in commands[name].params
    ]:
        for flag in [*parameter.opts, *parameter.secondary_opts]:
            assert not flag.startswith("--") or re.search(f"`{flag}[ `]", manual), flag
    assert all(f"| {code} |" in manual for code in ExitCode)
