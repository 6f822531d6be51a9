"""HTML from the templates. Every value is escaped on its way in."""

import base64
import functools
from typing import Any

import jinja2

from q_learning.text import printable
from q_learning.views.words import heading


def page(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def data_uri(content: bytes, media_type: str = "image/png") -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("q_learning.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"printable": printable, "heading": heading}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates
