"""Showing a report in whatever front end IPython has."""

import sys
from typing import Any

from nbdebug.model.record import Record
from nbdebug.view import card, page, text

SHOW_CHOICES = ("widget", "static", "iframe", "text")


def running_shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def show(record: Record, how: str = "widget") -> None:
    from IPython.display import display

    plain = text.render(record)
    if how == "text" or getattr(running_shell(), "kernel", None) is None:
        print(plain)
        return
    try:
        for bundle in _outputs(record, how, plain):
            display(bundle, raw=isinstance(bundle, dict))
    except Exception as error:
        print(f"{plain}\n\nnbdebug could not draw its panel ({type(error).__name__}: {error}).")


def _outputs(record: Record, how: str, plain: str) -> list[Any]:
    if how == "static" or not record.findings:
        return [{"text/html": card.render(record), "text/plain": plain}]
    if how == "iframe":
        return [{"text/html": page.framed(record), "text/plain": plain}]
    from nbdebug.view.widget import panel_for

    # Two outputs: in one bundle, a reopened notebook would show only "model not found".
    panel = panel_for(record)
    return [{"text/html": card.render(record, panel._card), "text/plain": plain}, panel]
