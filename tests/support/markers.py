"""Markers that restrict a test to one database. Without one, a test that needs a database runs on both."""

import pytest

# For tests that do not depend on the database, because each start of a service takes a few seconds.
on_sqlite_only = pytest.mark.parametrize("storage", ["sqlite"], indirect=True)
on_postgresql_only = pytest.mark.parametrize("storage", ["postgresql"], indirect=True)
