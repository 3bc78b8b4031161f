"""The page at the root: recent jobs and models."""

from datetime import UTC, datetime

from service.reports.templating import templates


def home_page(jobs: list[dict], models: list[dict]) -> str:
    return templates.get_template("home.html").render(jobs=jobs, models=models, when=_when)


def _when(iso: str) -> str:
    moment = datetime.fromisoformat(iso)
    return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%d %H:%M} UTC"
