-- The writer's trace, which is stored with its events.

-- A traceparent of W3C Trace Context as version 00 writes it, or NULL if it is invalid. Later versions may add fields.
CREATE FUNCTION valid_traceparent(given text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT SET search_path FROM CURRENT AS $$
BEGIN
    RETURN CASE WHEN given COLLATE "C" ~ '^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(?:$|-)'
        AND left(given, 2) <> 'ff' AND (left(given, 2) <> '00' OR length(given) = 55)
        AND substr(given, 4, 32) <> repeat('0', 32) AND substr(given, 37, 16) <> repeat('0', 16)
    THEN '00' || substr(given, 3, 53) END;
END $$;

CREATE FUNCTION writer_traceparent() RETURNS text LANGUAGE sql STABLE
RETURN valid_traceparent(nullif(current_setting('graphpg_events.traceparent', true), ''));

-- The same, or else the one in a comment at the end or the start of the writer's statement, as sqlcommenter writes it.
-- Each look at the statement copies all its text, so the result is kept for its other rows.
CREATE FUNCTION commented_traceparent() RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    stamp text := date_part('epoch', statement_timestamp())::text || ' ';
    kept text := current_setting('graphpg.commented', true);
    statement text;
    comments text;
BEGIN
    IF starts_with(kept, stamp) IS NOT TRUE THEN
        statement := btrim(current_query(), E' \t\r\n;');
        comments := concat(CASE WHEN right(statement, 2) = '*/' THEN split_part(right(statement, 8192), '/*', -1) END,
            CASE WHEN left(statement, 2) = '/*' THEN split_part(left(statement, 8192), '*/', 1) END);
        kept := set_config('graphpg.commented',
            concat(stamp, valid_traceparent(split_part(split_part(comments, 'traceparent=''', 2), '''', 1))), true);
    END IF;
    RETURN coalesce(writer_traceparent(), nullif(substr(kept, length(stamp) + 1), ''));
END $$;
