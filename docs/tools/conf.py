"""The site: `sphinx-build -W -c docs/tools . build/site`, from the repository's root.

Its pages are the repository's own, and its contents are the table at the end of the README.
"""

import re
import shutil
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert

ROOT = Path(__file__).parents[2]

project = html_title = "torquebench"
root_doc = "README"
include_patterns = ["*.md", "docs/**.md", "examples/*.md", "examples/*.py"]
exclude_patterns = [".*", "build", "runs"]
source_suffix = {".md": "markdown", ".py": "markdown"}

extensions = ["myst_parser"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
highlight_language = "none"
smartquotes = False  # they would turn --flags into dashes

html_theme = "furo"
html_static_path, html_css_files = ["static"], ["site.css"]
html_math_renderer = "mathml"
html_show_copyright = html_copy_source = False
html_theme_options = {"top_of_page_buttons": []}


def _tree(entries, caption=""):
    options = ":hidden:\n:glob:\n" + f":caption: {caption}\n" * bool(caption)
    return f"\n```{{toctree}}\n{options}\n" + "\n".join(entries) + "\n```\n"


def _complete(app, name, source):
    """Add what only the site needs, so that the files stay plain Markdown and Python."""
    path = Path(app.env.doc2path(name))
    if path.suffix == ".py":
        picture = f"docs/pictures/{path.stem}.png"
        shown = f"![What it draws](../{picture})\n\n" * (ROOT / picture).exists()
        source[0] = f"# {path.name}\n\n{shown}````python\n{source[0]}````\n"
    elif name == "examples/README":
        source[0] += _tree(["*"])
    elif name == root_doc:
        contents = source[0].partition("\n## Manual\n")[2]
        for caption, cell in re.findall(r"(?m)^\| (.+?) \| (.*\]\(.*) \|$", contents):
            source[0] += _tree(re.findall(r"\]\(([^)#]+)\.md\)", cell), caption)


def _mathml(translator, node):
    """Browsers set MathML themselves, so equations need no script and no network."""
    block = isinstance(node, nodes.math_block)
    math = convert(node.astext(), display="block" if block else "inline")
    translator.body.append(f'<div class="math">{math}</div>' if block else math)
    raise nodes.SkipNode


def _front_page(app, error):
    if not error:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.add_html_math_renderer("mathml", (_mathml, None), (_mathml, None))
    app.connect("source-read", _complete)
    app.connect("build-finished", _front_page)
