"""Fill the HTML templates. Everything put into them is escaped."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from service.reports import wording


def _with_code(message: str) -> Markup:
    """Messages put options between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(wording.legible(message)))))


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
templates.filters["with_code"] = _with_code
for write in (
    wording.counted,
    wording.exponential,
    wording.number,
    wording.penalty_name,
    wording.ratio,
    wording.score,
    wording.shortened,
):
    templates.filters[write.__name__] = write
