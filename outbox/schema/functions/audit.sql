-- The audit trail. Each of our functions notes what it does, and triggers note what a statement does to a table directly.

-- The role that the session acts as, also within a function that runs as its owner.
CREATE FUNCTION calling_role() RETURNS name LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('role'), 'none')::name, session_user);

-- The keys whose values differ between two objects.
CREATE FUNCTION changed_keys(before jsonb, after jsonb) RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT key FROM jsonb_each(after) WHERE value IS DISTINCT FROM coalesce(before -> key, 'null') ORDER BY key COLLATE "C");

-- The rest of a URL may hold a token.
CREATE FUNCTION host_of(url text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE url WHEN 'poll:' THEN url ELSE substring(url COLLATE "C" FROM '^[^/]*//(?:[^/?#]*@)?([^/?#]*)') END;

-- Some encodings can hold text that is not Unicode, and one such row would keep the whole trail from being read.
CREATE FUNCTION readable(value text) RETURNS text LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
BEGIN
    IF getdatabaseencoding() <> 'UTF8' THEN
        BEGIN
            PERFORM convert_to(value, 'UTF8');
        EXCEPTION WHEN data_exception THEN
            RETURN regexp_replace(value COLLATE "C", '[^\x01-\x7f]', '?', 'g');
        END;
    END IF;
    RETURN value;
END $$;

-- Adds a row. The engine says for whom it acts in the setting `graphpg.actor`. Any role can set that, so it
-- counts only for one that has the level `manage`.
CREATE FUNCTION note_action(action text, target text, tenant text DEFAULT NULL, detail jsonb DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    max_by_tenant CONSTANT integer := 300;
    noted_at timestamptz := clock_timestamp();
    who jsonb := CASE WHEN has_function_privilege(calling_role(), 'note_action(text, text, text, jsonb)', 'EXECUTE')
        THEN nullif(current_setting('graphpg.actor', true), '')::jsonb END;
    by_tenant boolean := (who -> 'is_by_tenant' = 'true') IS TRUE;
    noted audit;
BEGIN
    detail := jsonb_strip_nulls(detail);
    -- One request can take several steps to store a thing, and is still one change.
    IF who IS NOT NULL AND split_part(action, '.', 2) = 'update' THEN
        SELECT * INTO noted FROM audit a
        WHERE id = (SELECT id FROM unlogged_audit WHERE txid = pg_current_xact_id() ORDER BY id DESC LIMIT 1)
            AND a.target = $2 AND split_part(a.action, '.', 1) = split_part($1, '.', 1);
        IF FOUND THEN
            UPDATE audit a SET detail = a.detail || $4 || jsonb_build_object('changed',
                ARRAY(SELECT DISTINCT jsonb_array_elements_text((a.detail -> 'changed') || ($4 -> 'changed')) ORDER BY 1))
            WHERE id = noted.id AND a.detail ? 'changed' AND $4 ? 'changed';
            RETURN;
        END IF;
    END IF;
    -- Sign-ins are counted apart, so that a read-only link cannot use up its tenant's changes.
    IF by_tenant AND action <> 'refusal' AND EXISTS (
        SELECT FROM audit a WHERE tenant_id = tenant AND at > noted_at - interval '1 minute' AND is_by_tenant
            AND a.action <> 'refusal' AND (a.action = 'sign_in') = ($1 = 'sign_in') OFFSET max_by_tenant - 1)
    THEN
        IF action = 'sign_in' THEN
            RETURN;
        END IF;
        PERFORM refuse('GE429', 'there have been %s changes and secrets revealed in a minute, which is the limit: wait a minute',
            max_by_tenant::text);
    END IF;
    INSERT INTO audit (id, at, actor, via, action, target, tenant_id, detail, login, is_by_tenant)
    VALUES (new_id(noted_at), noted_at, readable(coalesce(who ->> 'name', calling_role())), coalesce(who ->> 'via', 'sql'), $1,
        readable($2), readable($3), readable(detail::text)::jsonb, readable(session_user), by_tenant)
    RETURNING * INTO noted;
    INSERT INTO unlogged_audit (id) VALUES (noted.id);
END $$;

-- Notes an action on some events. It names the first few, and their tenant if all have the same.
CREATE FUNCTION note_events(action text, ids uuid[], message_ids text[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF cardinality(ids) > 0 THEN
        PERFORM note_action(action, CASE WHEN cardinality(ids) = 1 THEN ids[1]::text END,
            (SELECT min(tenant_id) FROM message WHERE id = ANY (message_ids) AND array_position(message_ids, NULL) IS NULL
                HAVING min(tenant_id) = max(tenant_id)),
            jsonb_build_object('events', cardinality(ids), 'ids', CASE WHEN cardinality(ids) > 1 THEN ids[:20] END));
    END IF;
END $$;

CREATE FUNCTION note_direct_change() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    stored jsonb := coalesce(to_jsonb(new), to_jsonb(old));
    name text := coalesce(stored ->> 'id', stored ->> 'endpoint_id', stored ->> 'name');
    changed text[] := changed_keys(to_jsonb(old), to_jsonb(new) - '{updated_at, changed_at, failing_since, is_unprefixed, key_ids}'::text[]);
    verb text := CASE TG_OP WHEN 'INSERT' THEN 'create' ELSE lower(TG_OP) END;
BEGIN
    IF TG_OP = 'UPDATE' AND changed = '{}' THEN
        RETURN NULL;
    ELSIF TG_TABLE_NAME = 'paused' THEN
        -- A shard has only a copy of the home's pauses.
        PERFORM note_pause(name, TG_OP <> 'DELETE') WHERE NOT is_shard();
    ELSIF TG_TABLE_NAME = 'endpoint_options' THEN
        PERFORM note_action('endpoint.update', name, stored ->> 'tenant_id',
            jsonb_build_object('changed', array_remove(array_remove(changed, 'endpoint_id'), 'tenant_id')));
    ELSE
        PERFORM note_action(TG_TABLE_NAME || '.' || verb, name, CASE TG_TABLE_NAME WHEN 'tenant' THEN name ELSE stored ->> 'tenant_id' END,
            jsonb_build_object('changed', CASE TG_OP WHEN 'UPDATE' THEN changed END, 'host', host_of(stored ->> 'url')));
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION note_direct_discard() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM note_events('event.discard', array_agg(id), array_agg(DISTINCT message_id)) FROM gone;
    RETURN NULL;
END $$;

CREATE FUNCTION note_deleted_messages() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM note_action('message.delete', CASE WHEN count(*) = 1 THEN min(id) END,
        CASE WHEN min(tenant_id) = max(tenant_id) THEN min(tenant_id) END, jsonb_build_object('messages', count(*)))
    FROM gone HAVING count(*) > 0;
    RETURN NULL;
END $$;

-- Returns up to `max_rows` rows that no instance has logged, and counts them as logged.
CREATE FUNCTION take_unlogged_audit(max_rows integer) RETURNS SETOF audit
LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
    WITH taken AS (
        DELETE FROM unlogged_audit WHERE ctid = ANY (ARRAY(SELECT ctid FROM unlogged_audit ORDER BY txid, id LIMIT max_rows FOR UPDATE SKIP LOCKED))
        RETURNING id)
    SELECT * FROM audit WHERE id = ANY (ARRAY(TABLE taken)) ORDER BY at
$$;

-- The default is that of the file's `audit_retention`.
CREATE FUNCTION stored_audit_retention() RETURNS double precision LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT coalesce(max(seconds), 90 * 86400) FROM audit_retention
$$;

-- Only the owner can do this.
CREATE FUNCTION store_audit_retention(seconds double precision) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF seconds <> stored_audit_retention() THEN
        DELETE FROM audit_retention;
        INSERT INTO audit_retention VALUES ($1);
    END IF;
END $$;

-- Deletes up to `max_rows` rows that are older than `retention` seconds. A role that is not the owner could otherwise
-- empty the trail with this, so it cannot go below what the owner has stored.
CREATE FUNCTION sweep_audit(retention double precision, max_rows integer) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    seconds double precision := greatest(retention, CASE WHEN NOT pg_has_role(calling_role(), current_user, 'MEMBER') THEN stored_audit_retention() END);
    deleted integer;
BEGIN
    DELETE FROM audit WHERE id = ANY (ARRAY(
        SELECT id FROM audit WHERE at < now() - make_interval(secs => seconds) ORDER BY at LIMIT max_rows FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS deleted = ROW_COUNT;
    RETURN deleted;
END $$;
