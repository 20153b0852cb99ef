"""The private or undocumented names of other libraries that we rely on, with a module for each library.

A library may change these in any release. So each has a test in `tests/private_api`, where another test fails if one is
used anywhere else. A module imports no large library but its own.
"""
