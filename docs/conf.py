"""The site's settings:  sphinx-build docs build/site"""

import sys
from pathlib import Path

import ommatid

sys.path.insert(0, str(Path(__file__).parent))

project = "ommatid"
release = ommatid.__version__
html_theme = "furo"
html_title = f"ommatid {release}"
html_show_copyright = False
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "listings"]

myst_heading_anchors = 3
default_role = "py:obj"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_rtype = False
