"""The record: one SQLite file that `serve`, `run` and `wrap` share.

`database` opens it. Each other module is the queries for one job, as functions of a connection.
"""
