"""A datasheet as JUnit XML: a case for each test, and one for each limit."""

import re
from xml.etree import ElementTree

from rig._procedures.datasheet import Datasheet

_TAGS = {"skipped": "skipped", "stopped": "error", "fault": "error", "error": "error"}
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # XML cannot carry them


def junit(sheet: Datasheet) -> str:
    suite = ElementTree.Element("testsuite", name=sheet.bench.name or "rig measure")
    properties = ElementTree.SubElement(suite, "properties")
    facts = {"device": sheet.device, "simulated": str(sheet.simulated).lower()}
    facts |= {name: str(x) for name, x in vars(sheet.conditions).items() if x not in ("", None)}
    facts |= {name: f"{r.value!r} {r.unit}".rstrip() for name, r in sheet.results.items()}
    for name, value in facts.items():
        ElementTree.SubElement(properties, "property", name=name, value=value)
    failures = sheet.failures
    cases = [("tests", f.test, _TAGS.get(f.status), f.reason) for f in sheet.findings]
    cases += [
        ("limits", x.name, "failure" if x.name in failures else None, failures.get(x.name, ""))
        for x in sheet.limits
    ]
    for group, name, tag, message in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=f"measure.{group}", name=name)
        if tag:
            ElementTree.SubElement(case, tag, message=message)
    suite.set("tests", str(len(cases)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    ElementTree.indent(suites)
    return _FORBIDDEN.sub("", ElementTree.tostring(suites, "unicode", xml_declaration=True)) + "\n"
