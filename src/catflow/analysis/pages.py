"""HTML pages that need no other file and no network. Each extends `templates/page.html`."""

import io
from base64 import b64encode
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from catflow.analysis.figures import Plot


class Page(NamedTuple):
    """A report, and its figures by the stems of their files."""

    html: str
    plots: Mapping[str, Plot]


def render_page(
    template: str, provenance: Mapping[str, Mapping[str, Mapping[str, str]]], **values: Any
) -> str:
    """`provenance` has each campaign's settings, versions and checksums."""
    environment = Environment(
        loader=PackageLoader("catflow.analysis"), autoescape=True, undefined=StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["data_uri"] = _data_uri
    page = environment.get_template(template)
    return page.render(provenance=provenance, written=datetime.now(UTC), **values)


def _data_uri(plot: Plot) -> str:
    image = io.BytesIO()
    plot.figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
