"""The private or undocumented names of other libraries that we rely on, with a module for each library.

A library may change these in any release. So each has a test in `tests/private_api`, which also fails if one is used
anywhere else, and lists the private methods of base classes that we override. A module imports no library but its own.
"""
