SELECT * FROM @schema@.record_outcomes(
    ids => $1, tokens => $2, claimed_attempts => $3, were_attempted => $4, statuses => $5, started_ago => $6,
    durations_ms => $7, status_codes => $8, errors => $9, responses => $10, retry_in => $11, is_repeat => $12
)
