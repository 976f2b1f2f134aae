"""What every page's template is given."""

from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from safeaug.report import words


def fill(template: str, result: dict[str, Any], **values: Any) -> str:
    regression = not result["classes"]
    environment = Environment(loader=PackageLoader("safeaug.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(
        percent=words.percent,
        count="{:,}".format,
        signed=words.signed,
        attack=words.attack,
        error=partial(words.error, regression=regression),
    )
    noun = words.NOUNS[result["data"]["modality"]]
    return environment.get_template(template).render(result=result, noun=noun, regression=regression, **values)
