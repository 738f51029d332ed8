"""Compiled loops. Each ``.pyx`` is one extension, and a ``.pxi`` is a part of one of them.

A ``.pxd`` holds structs and inline code that several share, and ``simd/`` the vector inner loops.
No extension cimports another, because that would compile the package's name in and break
vendoring. They hand each other structs in capsules.
"""
