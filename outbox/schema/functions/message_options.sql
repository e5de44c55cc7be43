-- What a sender may ask for beside a message's type and payload.

CREATE FUNCTION checked_options(type text, channels text[], ordering_key text, debounce interval, deliver_at timestamptz, tags text[])
RETURNS message_options LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    options message_options;
BEGIN
    IF octet_length(ordering_key) NOT BETWEEN 1 AND 1024 THEN
        PERFORM check_text('ordering_key', ordering_key, 1024);
    ELSIF debounce IS NOT NULL AND ordering_key IS NULL THEN
        PERFORM refuse('invalid_parameter_value', 'debounce needs ordering_key, which says what to merge: give one, such as the id of the invoice');
    ELSIF debounce NOT BETWEEN '0' AND '1 hour' THEN
        PERFORM refuse('invalid_parameter_value', 'debounce is %s: give an interval from 0 to 1 hour', debounce::text);
    ELSIF deliver_at IS NOT NULL AND ordering_key IS NOT NULL THEN
        PERFORM refuse('invalid_parameter_value',
            'deliver_at does not go with ordering_key, because the message would hold up all that follow it: leave one out');
    ELSIF deliver_at NOT BETWEEN '0001-01-01 00:00Z' AND '9999-12-31 23:59:59Z' THEN
        PERFORM refuse('invalid_parameter_value', 'deliver_at is %s: give a finite time between the years 1 and 9999', deliver_at::text);
    END IF;
    options.channels := checked_channels(channels);
    options.ordering_key := ordering_key;
    options.deliver_at := deliver_at;
    IF debounce IS NOT NULL THEN
        -- An interval such as '1 month -30 days' passes the comparison, and adds a day in some months.
        options.debounce := make_interval(secs => date_part('epoch', justify_interval(debounce)));
        options.merge_key := hashtextextended(type COLLATE "C", 0);
    END IF;
    IF tags <> '{}' THEN
        PERFORM check_list('tags', tags, 5);
        PERFORM check_text('an entry of tags', tag, 128) FROM unnest(tags) tag;
        options.tags := tags;
    END IF;
    RETURN options;
END $$;

-- Gives a message the next place among its tenant's messages with this key. A shard's get theirs at the home.
CREATE FUNCTION ordered_by_key(m message, ordering_key text) RETURNS message LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF ordering_key IS NOT NULL THEN
        m.order_key := key_hash('_webhooks', ROW(m.tenant_id, ordering_key)::text);
        m.order_seq := CASE WHEN NOT is_shard() THEN next_value('order_seq') END;
    END IF;
    RETURN m;
END $$;

CREATE FUNCTION store_options(id text, options message_options) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO message_options (message_id, channels, ordering_key, debounce, merge_key, deliver_at, tags, traceparent)
    VALUES (id, options.channels, options.ordering_key, options.debounce, options.merge_key, options.deliver_at, options.tags,
        options.traceparent);
END $$;
