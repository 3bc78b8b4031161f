"""Fill the HTML templates. Everything put into them is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from service.reports import wording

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
for write in (wording.counted, wording.number, wording.ratio, wording.score, wording.shortened):
    templates.filters[write.__name__] = write
