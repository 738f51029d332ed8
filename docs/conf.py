"""Settings for the site. The pages are Markdown, so that they also read well in a clone."""

import nbfast

project = "nbfast"
author = copyright = "The nbfast developers"
release = nbfast.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["examples"]
myst_heading_anchors = 3

default_role = "py:obj"
autodoc_typehints = "none"  # the docstrings give the types in words
napoleon_use_ivar = True
strip_signature_backslash = True  # without it, classes_ is shown as classes
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "nbfast"
html_show_sourcelink = False
html_static_path = ["_static"]
html_css_files = ["narrow.css"]
