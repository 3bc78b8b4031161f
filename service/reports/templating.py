"""Fill the HTML templates. Everything put into them is escaped."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from service.reports import wording

_CODE = re.compile(r"`([^`]+)`")


def _code_spans(message: str) -> list[str]:
    """Prose and code in turn, since messages put options between backticks."""
    return _CODE.split(message)


templates = Environment(
    loader=PackageLoader("service.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    # Not isinstance: a macro's finished markup is a subclass of str.
    finalize=lambda value: wording.legible(value) if type(value) is str else value,
)
templates.filters["code_spans"] = _code_spans
for write in (wording.counted, wording.number, wording.penalty_name, wording.ratio, wording.score, wording.shortened):
    templates.filters[write.__name__] = write
