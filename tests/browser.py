"""Real Chromium with no network, and Swagger's controls."""

import json
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.programs import required

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=30_000)


@contextmanager
def new_page(url):
    """Fails the test if a page asks for anything outside `url`, or runs into an error or a dialog."""
    chromium = required(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    incidents = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        page = browser.new_page(base_url=f"{url}/", ignore_https_errors=True)
        inside = url.partition("://")[2]  # Signing out puts a user name ahead of the host.
        page.on("request", lambda request: inside in request.url or incidents.append(request.url))
        page.on("pageerror", lambda error: incidents.append(error))
        page.on("dialog", lambda dialog: (incidents.append(dialog.message), dialog.dismiss()))
        yield page
        browser.close()
    assert incidents == []


class Prompt:
    """The browser's own password dialog. Each time it opens it takes the next answer, or is cancelled."""

    def __init__(self, page):
        self.answers, self.times_opened = [], 0
        self._session = page.context.new_cdp_session(page)
        self._session.on("Fetch.requestPaused", self._let_through)
        self._session.on("Fetch.authRequired", self._answer)
        self._session.send("Fetch.enable", {"handleAuthRequests": True})

    def _let_through(self, event):
        self._session.send("Fetch.continueRequest", {"requestId": event["requestId"]})

    def _answer(self, event):
        self.times_opened += 1
        answer = {"response": "CancelAuth"}
        if self.answers:
            answer = {"response": "ProvideCredentials", "username": "me", "password": self.answers.pop(0)}
        self._session.send("Fetch.continueWithAuth", {"requestId": event["requestId"], "authChallengeResponse": answer})


class Operation:
    """One request in Swagger, unfolded."""

    def __init__(self, page, name):
        self.block = page.locator(f"[id$='-{name}'].opblock")
        if "is-open" not in self.block.get_attribute("class"):
            self.toggle()
        self._execute = self.block.locator("button.execute")
        self._execute.wait_for()

    def toggle(self):
        self.block.locator(".opblock-summary-control").dispatch_event("click")

    def field(self, name):
        return self.block.locator(f"tr[data-param-name='{name}']").locator("input, select").last

    def upload(self, file):
        self.block.get_by_role("button", name="Upload a file").click()
        self.block.locator("input[type=file]").set_input_files(file)
        return self

    def choose_json(self):
        self.block.get_by_label("Request content type").select_option("application/json")
        return self

    def execute(self):
        """The status that Swagger shows."""
        if (clear := self.block.locator("button.btn-clear")).count():
            clear.dispatch_event("click")
        for editor in self.block.locator("textarea").all():
            expect(editor).not_to_have_value("")
        self._execute.click()
        return int(self.block.locator(".live-responses-table .response .response-col_status").text_content())

    def reply(self):
        return json.loads(self.block.locator(".live-responses-table .highlight-code pre").text_content())

    def result(self):
        assert self.execute() < 300, self.reply()
        return self.reply()
