"""What every template is given."""

from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from safeaug.report import words


def template(name: str, *, regression: bool = False) -> Template:
    """A template that escapes whatever it is filled with."""
    environment = Environment(loader=PackageLoader("safeaug.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(
        percent=words.percent,
        count="{:,}".format,
        signed=words.signed,
        attack=words.attack,
        error=partial(words.error, regression=regression),
    )
    return environment.get_template(name)


def fill(page: str, result: dict[str, Any], **values: Any) -> str:
    regression, noun = not result["classes"], words.NOUNS[result["data"]["modality"]]
    return template(page, regression=regression).render(result=result, noun=noun, regression=regression, **values)
