"""What a log holds, and a guess at the `[log]` table that would read it. `surveying.survey_log` is the way in."""
