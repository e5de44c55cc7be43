-- A rate limit is a bucket of tokens that all instances share. A bucket holds a tenth of a second's tokens, which
-- bounds a burst.

-- Takes up to `wanted` tokens for requests that are about to start. If it gets fewer, `wait` says in how many seconds
-- it is worth asking again.
CREATE FUNCTION take_tokens(target text, rate double precision, wanted integer, OUT taken integer, OUT wait double precision)
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    capacity double precision := greatest(1, rate / 10);
    filled double precision;
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true);
    INSERT INTO bucket AS b (destination, tokens, filled_at) VALUES (target, capacity, clock_timestamp())
    ON CONFLICT (destination) DO UPDATE SET filled_at = clock_timestamp(),
        tokens = least(capacity, b.tokens + rate * greatest(0, date_part('epoch', clock_timestamp() - b.filled_at)))
    RETURNING tokens INTO filled;
    taken := least(wanted, floor(filled));
    IF taken > 0 THEN
        UPDATE bucket SET tokens = tokens - taken WHERE destination = target;
    END IF;
    IF taken < wanted THEN
        wait := (greatest(1, rate / 40) - (filled - taken)) / rate;
    END IF;
END $$;
