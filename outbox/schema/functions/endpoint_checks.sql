-- Checking an endpoint's settings. No error here repeats a URL, a header's value or a secret, because
-- errors end up in logs.

CREATE FUNCTION check_url(url text) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    parts text[];
BEGIN
    PERFORM check_text('url', url, 4096);
    parts := regexp_match(url COLLATE "C",
        '^https?://(?:[^/?#\\]*@)?(\[[0-9a-f:.]+\]|[^][/?#\\@:<>^|]+)(?::([0-9]{0,5}))?(?:[/?#].*)?$', 'i');
    IF (parts IS NULL AND url <> 'poll:') OR url COLLATE "C" ~ '[\x01-\x20\x7f]' OR nullif(parts[2], '')::integer NOT BETWEEN 1 AND 65535 THEN
        PERFORM refuse('invalid_parameter_value',
            'url is not an http(s) URL: write it as https://host[:port]/path, with no spaces, or as poll: for an endpoint that fetches');
    END IF;
END $$;

CREATE FUNCTION check_headers(headers jsonb) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    name text COLLATE "C";
    value jsonb;
BEGIN
    IF jsonb_typeof(headers) IS DISTINCT FROM 'object' THEN
        PERFORM refuse('invalid_parameter_value', 'headers is not a JSON object: write it as {"x-team": "billing"}');
    END IF;
    PERFORM check_text('headers', headers::text, 16384);
    IF (SELECT count(*) FROM jsonb_object_keys(headers)) > 64 THEN
        PERFORM refuse('program_limit_exceeded', 'headers has more than 64 entries, which is the limit');
    END IF;
    FOR name, value IN SELECT * FROM jsonb_each(headers) LOOP
        IF name !~ '^[A-Za-z0-9!#$%&''*+.^_`|~-]+$' THEN
            PERFORM refuse('invalid_parameter_value',
                'headers has a key that is not a header name: use letters, digits and hyphens');
        ELSIF lower(name) LIKE 'webhook-%' OR lower(name) IN ('host', 'expect', 'content-length', 'transfer-encoding',
            'connection', 'keep-alive', 'proxy-authenticate', 'proxy-authorization', 'proxy-connection', 'te',
            'trailer', 'upgrade')
        THEN
            PERFORM refuse('invalid_parameter_value', 'headers may not set %s, which belongs to the sender: remove it', name);
        ELSIF jsonb_typeof(value) <> 'string' OR value #>> '{}' COLLATE "C" ~ '[\x01-\x08\x0a-\x1f\x7f]' THEN
            PERFORM refuse('invalid_parameter_value',
                'headers has an invalid value for %s: give a string with no line breaks or control characters', name);
        END IF;
    END LOOP;
END $$;

-- Refuses a list that is nested, that has more than `max_entries` entries, or that has a bad one.
CREATE FUNCTION check_list(argument text, entries text[], max_entries integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF cardinality(entries) = 0 OR array_ndims(entries) > 1 THEN
        PERFORM refuse('invalid_parameter_value', '%s is empty or nested: give it an entry, or give NULL', argument);
    ELSIF cardinality(entries) > max_entries THEN
        PERFORM refuse('program_limit_exceeded', '%s has more than %s entries, which is the limit', argument, max_entries::text);
    END IF;
    PERFORM check_text('an entry of ' || argument, entry, 512) FROM unnest(entries) entry;
END $$;

-- An empty list of channels means the same as none.
CREATE FUNCTION checked_channels(channels text[]) RETURNS text[] LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_list('channels', nullif(channels, '{}'), 100);
    RETURN nullif(channels, '{}');
END $$;

CREATE FUNCTION check_endpoint(e endpoint, event_patterns text[] DEFAULT NULL) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_text('tenant_id', e.tenant_id, 512), check_url(e.url), check_headers(with_stand_ins(e.headers, e.sealed)),
        check_text('description', coalesce(nullif(e.description, ''), 'none'), 4096),
        check_text('metadata', e.metadata::text, 65536),
        check_list('event_types', e.event_types, 1000), check_list('event_patterns', event_patterns, 100);
    IF e.rate_limit NOT BETWEEN 0.001 AND 1000000 THEN
        PERFORM refuse('invalid_parameter_value', 'rate_limit must be from 0.001 to 1000000 requests a second, or NULL');
    END IF;
END $$;

-- Refuses the characters that come along with pasted text, and that nobody can see: controls, unusual spaces,
-- and marks of width or direction. Only in these encodings is a character's number that of Unicode.
CREATE FUNCTION check_visible(argument text, value text) RETURNS void LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
DECLARE
    invisible text := substring(value COLLATE "C" FROM CASE WHEN getdatabaseencoding() IN ('UTF8', 'LATIN1')
        THEN '[\x01-\x1f\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f\u2000-\u200f\u2028-\u202f'
            '\u205f-\u206f\u2800\u3000\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffc\U000e0000-\U000e0fff]'
        ELSE '[\x01-\x1f\x7f]' END);
BEGIN
    IF invisible IS NOT NULL THEN
        PERFORM refuse('invalid_parameter_value', '%s has the invisible character U+%s: take it out', argument,
            upper(lpad(to_hex(ascii(invisible)), greatest(4, length(to_hex(ascii(invisible)))), '0')));
    END IF;
END $$;

-- Refuses a list that would slow down every send() to its tenant, or that has a new entry which would match nothing.
CREATE FUNCTION check_subscription(argument text, entries text[], earlier text[], limit_bytes integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    bytes integer := octet_length(array_to_string(entries, ''));
    entry text COLLATE "C";
BEGIN
    -- A list that was stored past the limit may stay, or shrink.
    IF bytes > greatest(limit_bytes, octet_length(array_to_string(earlier, ''))) THEN
        PERFORM refuse('program_limit_exceeded', '%s has %s bytes in all its entries, and the limit is %s',
            argument, bytes::text, limit_bytes::text);
    END IF;
    FOR entry IN SELECT unnest(entries) EXCEPT SELECT unnest(earlier) LOOP
        CONTINUE WHEN argument = 'event_types' AND EXISTS (SELECT FROM event_type WHERE name = entry);
        PERFORM check_visible('an entry of ' || argument, entry);
        IF entry ~ ',' OR (argument = 'event_patterns' AND entry ~ '\* +[^ ]+\*') THEN
            PERFORM refuse('invalid_parameter_value', 'an entry of %s is several in one, %L: give each as an entry of its own', argument, entry);
        ELSIF entry <> btrim(entry) THEN
            PERFORM refuse('invalid_parameter_value', 'an entry of %s starts or ends with a space, %L: take that out', argument, entry);
        END IF;
    END LOOP;
END $$;

-- These rules hold only for what a call changes, so that an endpoint which was stored without them can still be edited.
CREATE FUNCTION check_changes(e endpoint, options endpoint_options, was endpoint, options_were endpoint_options) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF nullif(e.url, was.url) COLLATE "C" ~ '^[^/]*//[*]{3}@' THEN
        PERFORM refuse('invalid_parameter_value', 'url has *** in place of its user and password: give them again to change it');
    END IF;
    PERFORM check_visible('url', nullif(e.url, was.url)),
        check_subscription('event_types', e.event_types, was.event_types, 32768),
        check_subscription('event_patterns', options.event_patterns, options_were.event_patterns, 2048),
        check_subscription('channels', options.channels, options_were.channels, 4096);
END $$;
