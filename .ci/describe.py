"""Makes the README and the metadata fit PyPI: python .ci/describe.py REPOSITORY_URL REF

PyPI does not resolve relative links, and only the workflow knows the repository's address. So that
runs this in its checkout, before it builds.
"""

import re
import sys
from pathlib import Path

repository, ref = sys.argv[1:]
readme, project = Path("README.md"), Path("pyproject.toml")

text = readme.read_text(encoding="utf-8")
text = re.sub(r"\]\((?!\w+:|#)", f"]({repository}/blob/{ref}/", text)
text, n_found = re.subn(
    r"nbfast is not on PyPI yet, so install it from a\s+clone with `pip install \.`",
    "Install it with `pip install nbfast`, which needs no compiler where there is a wheel",
    text,
)
if n_found != 1:
    sys.exit("The README no longer has the sentence on installing that this script replaces.")
readme.write_text(text, encoding="utf-8")

links = {
    "Source": "",
    "Manual": f"/blob/{ref}/docs/index.md",
    "Changelog": f"/blob/{ref}/docs/changelog.md",
}
lines = "".join(f'{name} = "{repository}{path}"\n' for name, path in links.items())
project.write_text(
    f"{project.read_text(encoding='utf-8')}\n[project.urls]\n{lines}", encoding="utf-8"
)
