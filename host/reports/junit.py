"""A verification as one JUnit test case: passed, failed (a mismatch) or in error (a communication error)."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hebbit.host.scoring import VerificationResult

_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")  # with \r, which a parser would change
_MAX_LISTED_MISMATCHES = 20


def render_junit_report(model: str, data: str, result: VerificationResult | None, error: str | None = None) -> bytes:
    """Return the XML. `model` and `data` are names, and `result` is None if `error` came before the first output."""
    has_mismatch = result is not None and result.board.mismatches > 0
    counts = {"tests": 1, "failures": int(has_mismatch), "errors": int(error is not None and not has_mismatch)}
    root = Element("testsuites")
    suite = _add_element(root, "testsuite", name="hebbit verify", **counts)
    properties = _add_element(suite, "properties")
    for name, value in (result.as_dict() if result else {}).items():
        if value is not None:
            _add_element(properties, "property", name=name, value=value)
    case = _add_element(suite, "testcase", classname=model, name=data)
    if result and has_mismatch:
        summary = f"{result.board.mismatches:,} of {result.board.sample_count:,} samples differ from the reference"
        names = ", ".join(result.format_step(index) for index in result.board.mismatched[:_MAX_LISTED_MISMATCHES])
        lines = [f"First difference: {result.difference}", f"The first that differ: {names}", error or ""]
        _add_element(case, "failure", type="mismatch", message=summary).text = _escape_invalid("\n".join(lines).strip())
    elif error is not None:
        _add_element(case, "error", type="board trouble", message=error).text = _escape_invalid(error)
    if result and not result.coverage.is_complete:
        counts_text = result.coverage.format_counts(result.evaluation_set.unit)
        _add_element(
            case, "system-out"
        ).text = f"Covered {counts_text}; {result.task.metric_label} {result.format_score()}."
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add_element(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {name: _escape_invalid(str(value)) for name, value in attributes.items()})


def _escape_invalid(text: str) -> str:
    """Replace the characters that XML cannot hold, even as references, with Python escapes."""
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
