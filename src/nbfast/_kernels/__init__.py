"""Compiled loops. Each ``.pyx`` is one extension; a ``.pxi`` is inline code that they share.

No extension cimports another, because that would compile the package's name in and break
vendoring. They hand each other structs in capsules.
"""
