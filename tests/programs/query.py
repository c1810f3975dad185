"""query.py DATABASE|duckdb SQL...: prints the rows of each statement, as a line of JSON."""

import json
import sqlite3
import sys

import duckdb

connection = (
    duckdb.connect() if sys.argv[1] == "duckdb" else sqlite3.connect(sys.argv[1], isolation_level=None)
)
for statement in sys.argv[2:]:
    print(json.dumps(connection.execute(statement).fetchall()))
