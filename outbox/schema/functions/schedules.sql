-- One-off events.

CREATE FUNCTION schedule(name text, at timestamptz, payload jsonb DEFAULT NULL) RETURNS uuid
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    created timestamptz := clock_timestamp();
    id uuid := new_id(created);
BEGIN
    IF NOT is_name(name) THEN
        PERFORM refuse('invalid_parameter_value',
            'name %L is not a schedule''s name: use up to 40 of A-Z, a-z, 0-9, _ and -, starting with a letter', left(name, 80));
    ELSIF name COLLATE "C" ~ '^ep_[0-9a-f]{32}$' THEN
        PERFORM refuse('invalid_parameter_value', 'name %L is an endpoint''s id: name one of events.schedules', name);
    ELSIF EXISTS (SELECT FROM capture WHERE capture.name = schedule.name) THEN
        PERFORM refuse('invalid_parameter_value', 'name %L is a trigger: name one of events.schedules', name);
    ELSIF at IS NULL THEN
        PERFORM refuse('null_value_not_allowed', 'at is NULL: give the time to deliver at');
    ELSIF at NOT BETWEEN '0001-01-01 00:00Z' AND '9999-12-31 23:59:59Z' THEN
        PERFORM refuse('invalid_parameter_value', 'at is %s: give a finite time between the years 1 and 9999', at::text);
    END IF;
    PERFORM payload_size(payload);
    INSERT INTO event (id, created_at, deliver_at, scheduled_for, trigger_name, content, traceparent)
    VALUES (id, created, at, at, name, payload::text, writer_traceparent());
    PERFORM wake();
    RETURN id;
END $$;

CREATE FUNCTION cancel(id uuid) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    -- The lock comes first, so that the next statement sees the lease of any claim that had the row.
    PERFORM FROM event e WHERE e.id = cancel.id AND scheduled_for IS NOT NULL FOR UPDATE;
    DELETE FROM event e WHERE e.id = cancel.id AND scheduled_for IS NOT NULL AND message_id IS NULL AND status || '' = 'pending'
        AND NOT EXISTS (SELECT FROM leased_event l WHERE l.queue = e.trigger_name AND l.id = e.id);
    RETURN FOUND;
END $$;
