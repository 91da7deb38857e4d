"""`svib docs`."""

import sys

from svib.core.errors import UserError
from svib.core.paths import TEMPLATE
from svib.core.section import choices


def run(page: str | None) -> None:
    pages = {file.stem: file.read_bytes() for file in sorted((TEMPLATE / "docs").glob("*.md"))}
    if page is None:
        for name, content in pages.items():
            print(f"svib docs {name:14}{content.decode().splitlines()[0].lstrip('# ')}")
    elif (name := page.lower().removeprefix("docs/").removesuffix(".md")) in pages:
        sys.stdout.buffer.write(pages[name])
    else:
        raise UserError(f"the manual has no page {page}; {choices(name, pages)}")
