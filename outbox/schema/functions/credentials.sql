-- An endpoint's secrets, headers' values and URL password. The engine seals and opens them, so no key is ever here.
-- A sealed value is the id of its key, a colon and base64.

-- Keeps the password out of `url`, forgets each sealed value that has been replaced, and lists the keys of the others.
CREATE FUNCTION before_endpoint_write() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    userinfo text := substring(new.url COLLATE "C" FROM '^[^/]*//([^/?#]*)@');
BEGIN
    IF userinfo IS DISTINCT FROM '***' THEN
        new.url_userinfo := userinfo;
        new.url := regexp_replace(new.url COLLATE "C", '^([^/]*//)[^/?#]*@', E'\\1***@');
    END IF;
    IF new.sealed <> '{}' THEN
        new.sealed := jsonb_strip_nulls(jsonb_build_object(
            'secret', CASE WHEN new.secret IS NULL THEN new.sealed -> 'secret' END,
            'needs_signature', CASE WHEN new.secret IS NULL THEN new.sealed -> 'needs_signature' END,
            'userinfo', CASE WHEN userinfo = '***' AND new.url_userinfo IS NULL THEN new.sealed -> 'userinfo' END,
            'headers', (SELECT jsonb_object_agg(key, value) FROM jsonb_each(new.sealed -> 'headers') WHERE new.headers -> key = 'null')));
    END IF;
    new.key_ids := ARRAY(
        SELECT DISTINCT coalesce(split_part(sealed, ':', 1), 'clear') COLLATE "C" FROM (
            SELECT new.sealed ->> 'secret'
            UNION ALL SELECT new.sealed ->> 'userinfo' WHERE userinfo IS NOT NULL
            UNION ALL SELECT new.sealed #>> ARRAY['headers', name] FROM jsonb_object_keys(new.headers) name
            UNION ALL SELECT entry ->> 'sealed' FROM jsonb_array_elements(new.retired_secrets) entry
        ) stored (sealed) ORDER BY 1);
    RETURN new;
END $$;

-- The headers of a patch, in which each that is null has its stored name and value.
CREATE FUNCTION with_kept_headers(given jsonb, stored jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN (
    SELECT coalesce(jsonb_object_agg(coalesce(kept.key, g.key), coalesce(kept.value, g.value)), '{}')
    FROM jsonb_each(given) g LEFT JOIN LATERAL (
        SELECT key, value FROM jsonb_each(stored)
        WHERE g.value = 'null' AND lower(key COLLATE "C") = lower(g.key COLLATE "C") ORDER BY key <> g.key LIMIT 1) kept ON true);

-- The headers with a text of the same length for each value that is sealed, so that those count towards the limit.
-- Sealing adds 17 characters before the base64, and 28 bytes within it.
CREATE FUNCTION with_stand_ins(headers jsonb, sealed jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN coalesce(headers || (
    SELECT jsonb_object_agg(key, repeat('x', (length(value) - 17) * 3 / 4 - 28))
    FROM jsonb_each_text(sealed -> 'headers') WHERE headers -> key = 'null'), headers);

-- What `Credentials` in the crate `sealing` reads.
CREATE FUNCTION credentials_json(e endpoint) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('id', e.id, 'secret', e.secret, 'is_unprefixed', e.is_unprefixed, 'url_userinfo', e.url_userinfo,
    'headers', e.headers, 'retired_secrets', e.retired_secrets, 'sealed', e.sealed);

CREATE FUNCTION endpoints_under(keys text[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = on SET jit = off AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM endpoint WHERE key_ids && keys);
END $$;

-- Locks and returns the credentials of those endpoints that are still under one of the keys, and that nobody has locked.
CREATE FUNCTION lock_credentials(ids text[], keys text[]) RETURNS TABLE (id text, credentials jsonb)
LANGUAGE sql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
    SELECT e.id, credentials_json(e) FROM endpoint e WHERE e.id = ANY (ids) AND (key_ids && keys) IS TRUE FOR NO KEY UPDATE SKIP LOCKED
$$;

-- Stores an array of credentials. The caller has locked the endpoints since it read them.
CREATE FUNCTION store_credentials(credentials jsonb) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    UPDATE endpoint e SET (secret, url_userinfo, headers, retired_secrets, sealed) =
        (c.secret, c.url_userinfo, c.headers, jsonb_strip_nulls(c.retired_secrets), c.sealed)
    FROM jsonb_to_recordset(credentials) c (id text COLLATE "C", secret text, url_userinfo text, headers jsonb, retired_secrets jsonb, sealed jsonb)
    WHERE e.id = ANY (ARRAY[c.id]);
END $$;

-- The keys of each live instance that delivers to endpoints.
CREATE FUNCTION live_keys(instance_timeout double precision) RETURNS TABLE (key_ids text[], started_at timestamptz)
LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT key_ids, started_at FROM instance WHERE seen_at > now() - make_interval(secs => instance_timeout) AND '_webhooks' = ANY (names)
$$;

-- Returns the id of the key with which a caller that has `own_keys` must seal, or NULL if nothing is sealed yet. If the
-- caller lacks that key, it must store nothing. The choice follows the first key of the instance that started last, once
-- every live instance has that. Only a caller that has the former key moves it, so a mistyped key never seals anything.
CREATE FUNCTION choose_key(own_keys text[], instance_timeout double precision) RETURNS text
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    stored text COLLATE "C" := (SELECT id FROM sealing_key ORDER BY chosen_at DESC LIMIT 1);
    chosen text COLLATE "C" := stored;
    wanted text COLLATE "C";
BEGIN
    IF chosen <> ALL (own_keys) THEN
        IF EXISTS (SELECT FROM live_keys(instance_timeout) WHERE chosen = ANY (key_ids)) THEN
            -- During a rotation, the caller may have only the key that is on its way out.
            RETURN coalesce((
                SELECT own FROM unnest(own_keys) own
                WHERE NOT EXISTS (SELECT FROM live_keys(instance_timeout) WHERE own <> ALL (key_ids)) LIMIT 1), chosen);
        ELSIF endpoints_under(ARRAY[chosen]) <> '{}' THEN
            RETURN chosen;
        END IF;
        chosen := NULL;
    END IF;
    wanted := coalesce((SELECT key_ids[1] FROM live_keys(instance_timeout) WHERE key_ids <> '{}' ORDER BY started_at DESC LIMIT 1),
        chosen, own_keys[1]);
    IF wanted = ANY (own_keys) AND NOT EXISTS (SELECT FROM live_keys(instance_timeout) WHERE wanted <> ALL (key_ids)) THEN
        chosen := wanted;
    END IF;
    IF chosen IS DISTINCT FROM stored THEN
        DELETE FROM sealing_key;
        INSERT INTO sealing_key (id) SELECT chosen WHERE chosen IS NOT NULL;
    END IF;
    RETURN chosen;
END $$;
