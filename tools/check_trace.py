"""Checks that a page shows what a program prints, or with --update makes it so.

    check_trace.py PAGE.md PROGRAM.cpp PROGRAM [--update]

The program prints sections that start with a line `# NAME`. The page shows one in the fenced block under a
comment `<!-- trace: NAME -->`. Its block `source` must be a part of the program's source.
"""

import argparse
import difflib
import re
import subprocess
import sys
import textwrap
from pathlib import Path

BLOCK = re.compile(r"(?P<start><!-- trace: (?P<name>\w+) -->\n```\w*\n)(?P<text>.*?)(?=^```)", re.M | re.S)
# oneDNN's choice of code, and so the scratch memory that it needs, differ between processors.
OF_THIS_PROCESSOR = re.compile(r"(?<=\S)  \([\w:]+\)$|, arena .*$", re.M)


def printed_sections(program: Path) -> dict[str, str]:
    output = OF_THIS_PROCESSOR.sub("", subprocess.check_output([program], text=True))
    sections = (part.partition("\n") for part in re.split(r"^# ", output, flags=re.M)[1:])
    return {name: text.rstrip() + "\n" for name, _, text in sections}


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("page", "source", "program"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--update", action="store_true")
    arguments = parser.parse_args()

    page = arguments.page.read_text(encoding="utf-8")
    shown = {block["name"]: block["text"] for block in BLOCK.finditer(page)}
    sections = printed_sections(arguments.program)
    sections["source"] = shown.get("source", "")
    if shown.keys() != sections.keys():
        sys.exit(f"{arguments.page} shows {sorted(shown)}, and should show {sorted(sections)}")
    if textwrap.indent(shown["source"], "  ") not in arguments.source.read_text(encoding="utf-8"):
        sys.exit(f"the C++ in {arguments.page} is not that of {arguments.source}")

    current = BLOCK.sub(lambda block: block["start"] + sections[block["name"]], page)
    if arguments.update:
        arguments.page.write_text(current, encoding="utf-8")
    elif current != page:
        sys.stdout.writelines(difflib.unified_diff(page.splitlines(True), current.splitlines(True)))
        sys.exit(f"{arguments.page} is out of date: run {' '.join(sys.argv)} --update, and reread its prose")
    return 0


if __name__ == "__main__":
    sys.exit(main())
