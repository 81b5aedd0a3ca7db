"""What the live panel needs in the browser: its scripts, plotly.js and the report's data."""

import functools
import gzip
from importlib import resources

from nbdebug.model.record import Record
from nbdebug.model.store import as_json
from nbdebug.view import card, colours, outline


def web_file(name: str) -> str:
    return (resources.files("nbdebug.view") / "web" / name).read_text("utf-8")


def script(host: str) -> str:
    """One module, joined here so that there is no build step."""
    return "\n".join(map(web_file, ("figures.js", "plots.js", "panel.js", host)))


@functools.cache
def plotly_js() -> bytes:
    from plotly.offline import get_plotlyjs

    return gzip.compress(get_plotlyjs().encode(), compresslevel=6, mtime=0)


def payload(record: Record) -> str:
    findings = [
        {
            "title": outline.title(finding).replace("`", ""),
            "head": card.head(finding, outline.rank_prefix(record)),
            "details": card.details(finding),
            "axes": finding.axes,
            "examples": finding.examples,
            "scene": finding.scene,
            "legendColours": colours.legend_colours(finding.scene.legend) if finding.scene else [],
            "preview": next((cause.preview for cause in finding.causes[:1]), None),
        }
        for finding in record.findings
    ]
    footer = card.footer(record) if findings else card.render(record)
    return as_json({"findings": findings, "footer": footer, "colours": colours.STATE})
