"""The manual's commands work, and its links lead somewhere."""

import os
import re
import subprocess

import pytest

from tests.harness import HOUSES, ROOT, SHRINKAGE

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Deploying needs Docker and other machines.
RUNNABLE = [page for page in PAGES if "```sh" in page.read_text() and page.name != "operating.md"]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_commands_succeed(service, page, tmp_path):
    model = service.api.train(HOUSES, target="price", name="houses")
    script = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    script = script.replace(":8000", f":{service.port}").replace("/datasets/ID", f"/datasets/{model['dataset_id']}")
    (tmp_path / "examples").symlink_to(HOUSES.parent)
    environment = os.environ | {"PATH": f"{SHRINKAGE.parent}:{os.environ['PATH']}", "SHRINKAGE_URL": service.url}
    strict = 'set -e; curl() { command curl --silent --show-error --fail-with-body "$@"; }\n'
    result = subprocess.run(["bash", "-c", strict + script], cwd=tmp_path, env=environment, capture_output=True)
    assert result.returncode == 0, result.stdout[-500:] + result.stderr
    assert not re.search(rb'"status":"(?!succeeded)', result.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
