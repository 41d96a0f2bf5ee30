"""Logs that hold messages on topics, as bags, MCAP files and ULogs do, and how they become one table."""
