"""Users' own logs: reading them as people save them, and turning their rows into steps and facts.

A log is a file, or a folder that one recorder wrote. It is either a table of rows and columns, or a recording of
messages on topics, such as a ROS bag. A study's `[log]` table, the `Layout`, gives each column its role, such as the
state or the time.

A log's rows pass through these modules, in this order:

1. `finding` says which logs a user's paths stand for, and `layout` which of their columns is which.
2. `formats` reads each file into `frames` of the wanted columns. `topics` makes one table of a recording's messages.
3. `rows` gives each column its role, and has `cells` turn what is written into numbers, flags and names.
4. `spool` keeps the rows in scratch files, and hands them back as whole episodes.
5. `importing` scores those and writes them as evidence, or `segments` cuts them up for identification.

`survey` says what a log holds before anyone has named its columns, and `points` reads a target's profile.
"""
