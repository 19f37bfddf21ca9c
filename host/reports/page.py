"""An evaluation or a verification as one HTML page that needs no network and no script."""

from pathlib import Path
from typing import Any

import jinja2

from hebbit.host.energy import Usage
from hebbit.host.model import Model, PathLike
from hebbit.host.reports.context import ReportContext, SectionFields
from hebbit.host.reports.sections import build_sections
from hebbit.host.scoring import Evaluation, VerificationResult
from hebbit.host.storage.output import check_output, write_atomically

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("hebbit.host.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["count"] = "{:,.0f}".format
_templates.filters["percent"] = "{:.1%}".format


def html_report(
    model: Model,
    result: Evaluation | VerificationResult | None,
    *,
    title: str = "Report",
    trouble: str | None = None,
    cc: str | None = None,
    usage: Usage | None = None,
) -> str:
    """Return a report as a self-contained HTML page.

    Args:
        model: The model that was scored.
        result: From `evaluate` or `verify`, or None if a communication error came before the first output.
        title: The page's title.
        trouble: The message of a communication error.
        cc: The C compiler command, for the firmware that is profiled.
        usage: The inference rate, battery and currents of the energy estimate.

    Raises:
        InputError: If both `result` and `trouble` are None.
    """
    context = ReportContext(model, result, trouble, cc, usage)
    return render_page(model, title, build_sections(context))


def render_page(model: Model, title: str, sections: dict[str, SectionFields]) -> str:
    """Return the page of `sections`, which maps the name of each template to its variables."""
    return _templates.get_template("page.html.j2").render(title=title, model=model, sections=sections)


def write_report(path: PathLike, model: Model, result: Evaluation | VerificationResult | None, **options: Any) -> None:
    """Write a report as a self-contained HTML page, atomically.

    Args:
        path: The file to write.
        model: The model that was scored.
        result: From `evaluate` or `verify`, or None if a communication error came before the first output.
        **options: `title`, `trouble`, `cc` and `usage`, as for `hebbit.host.reports.page.html_report`.

    Raises:
        InputError: If `path` cannot be written or holds another kind of file, or there is nothing to report.
    """
    check_output(Path(path), kind="html")
    write_atomically(Path(path), html_report(model, result, **options).encode(errors="backslashreplace"))
