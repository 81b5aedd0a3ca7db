"""The report of the last checked run."""

from nbdebug.report import Report

report: Report | None = None


def last_report() -> Report | None:
    """A new Report after every checked run, clean or not. None before the first."""
    return report
