"""Why an episode is unscored. Evidence stores these words in its column `undecided`."""

STOPPED = "it was stopped on arrival, which says nothing about what would have followed"
NO_STEPS = 'this rule needs its steps, which are not stored. Run the study with record = "steps"'
GAP = "rows are missing from it, and anything may have happened there"
NO_STEPS_TO_MEASURE = 'a new metric needs its steps, which are not stored. Run the study with record = "steps"'
MISSING = "a value that the rule needs is missing"
UNSAID = "the log does not say whether anyone intervened. Name log.intervened, or declare log.unattended = true"
BLANK_HELP = "whether anyone intervened is left blank. If blank means no, declare log.blank_is_no = true"
SHORT = (
    "it is much shorter than the others, as if its log was cut off. If every trial is logged to its end, declare "
    "log.complete = true"
)
CUT_OFF = "its log was cut off, and its end is missing. If the trial was over by then, declare log.complete = true"
ONE_ROW = "it has one row, and so no step. If each trial's only row is its last, declare log.complete = true"
COPY = (
    "it repeats another trial exactly, and may be a copy. Remove it, or if both were really run, declare "
    "log.repeats = true"
)
COMMENTED = 'its name looks commented out. To skip a line, begin it with "# ". Otherwise rename the trial'
NO_ROWS = "it has no rows, as if it crashed. If it is no trial, remove it"
UNREAD = "it looks like a trial, and was not read. Name it as a log of its own, or if it is no trial, remove it"
RESET = "its clock goes back, so its rows have no one order"
LATE = "it lacks its first rows, or begins later than most. If every trial is logged whole, declare log.complete = true"
NOT_WHOLE = (GAP, RESET, LATE, CUT_OFF, ONE_ROW, COPY, COMMENTED, NO_ROWS, UNREAD)
"""The reasons for which a log's episode has no metrics either, by any rule."""
