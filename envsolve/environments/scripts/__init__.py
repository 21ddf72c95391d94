"""What runs in the target interpreter, where this package arrives under another name.

That interpreter may be Python 2.7 or 3.5 and has no envsolve. So types are comments, and the only imports are the
standard library, the package under test and, relatively, these files.
"""
