"""Tables with one topic a row and blanks under the others, as plotting tools export a recording.

Such a table is read as the recording would be: the rows are the first state's, and each other topic gives its latest
value. The frames here are typed rows, as `rows.py` describes them, with their times in seconds as `time`.
"""
