"""Prints the rows of a workspace's views, read as the manual says. Arguments: the workspace, then queries."""

import json
import sys
from pathlib import Path

import duckdb

workspace, *queries = sys.argv[1:]
db = duckdb.connect()
db.execute("SET VARIABLE workspace = ?", [workspace])
db.execute(Path(workspace, "views.sql").read_text())
print(json.dumps([db.sql(query).df().to_dict("records") for query in queries]))
