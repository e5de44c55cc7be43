-- Attaching triggers. This runs in the database because it depends on the table, and the printed
-- DDL is made without a connection.

-- Statement triggers miss writes that come through a parent or go straight to a partition.
CREATE FUNCTION is_in_tree(relation oid) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_inherits WHERE inhrelid = relation)
    OR EXISTS (SELECT FROM pg_inherits WHERE inhparent = relation)
    OR EXISTS (SELECT FROM pg_class WHERE oid = relation AND relkind = 'p');

-- Each installed trigger with its table, and its `problem` if it has one: dropped or disabled.
CREATE FUNCTION capture_health() RETURNS TABLE (name text, fingerprint text, source text, relation oid, problem text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
    SELECT c.name, c.fingerprint, c.source, min(t.tgrelid) FILTER (WHERE t.tgparentid = 0), CASE
        WHEN count(DISTINCT t.tgname) FILTER (WHERE t.tgname = ANY (c.parts)) < cardinality(c.parts) THEN 'dropped'
        WHEN bool_or(t.tgenabled NOT IN ('O', 'A')) THEN 'disabled' END
    FROM capture c
    LEFT JOIN pg_proc f ON f.proname = ('on_' || c.name)::name AND f.pronamespace = quote_ident(current_schema)::regnamespace
    LEFT JOIN pg_trigger t ON t.tgfoid = f.oid
    GROUP BY c.name
$$;

-- DROP TRIGGER needs the table's owner. Dropping our own function does not.
CREATE FUNCTION drop_capture(capture_name text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET client_min_messages = warning AS $$
BEGIN
    EXECUTE format('DROP FUNCTION IF EXISTS %I CASCADE', 'on_' || capture_name);
    DELETE FROM capture WHERE name = capture_name;
END $$;

-- Installs one trigger, unless it is there as described.
--   watched   an update counts if one of these columns changes; empty to leave it to `body`
--   required  columns that `body` names
--   optional  columns that it names, and which need not exist yet
CREATE FUNCTION install_capture(capture_name text, wanted text, target regclass, operations text[], per_row boolean,
    watched text[], required text[], optional text[], body text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    handler text := 'on_' || capture_name;
    -- Triggers fire in name order, and changes must be numbered before the application's own make more.
    prefix text := format('0_graphpg_%s_%s_', capture_name, left(encode(sha256(convert_to(current_schema, 'UTF8')), 'hex'), 6));
    captured record;
    source text;
    named text[];
    op text;
    parts jsonb := '{}';
    part record;
BEGIN
    IF EXISTS (SELECT FROM capture_health() h
        WHERE h.name = capture_name AND h.fingerprint = wanted AND h.relation = target AND h.problem IS DISTINCT FROM 'dropped')
    THEN
        RETURN;
    END IF;
    SELECT * INTO captured FROM pg_class WHERE oid = target;
    IF captured.relkind NOT IN ('r', 'p') THEN
        PERFORM refuse('wrong_object_type', 'trigger %s: %s is not a table', capture_name, target::text);
    END IF;
    source := format('%s.%I', captured.relnamespace::regnamespace, captured.relname);
    -- Statement triggers fire last, so a change made by the application's own row trigger would be
    -- stamped before the insert that caused it.
    per_row := per_row OR is_in_tree(target) OR EXISTS (SELECT FROM pg_trigger
        WHERE tgrelid = target AND NOT tgisinternal AND tgtype & 3 = 1 AND tgname NOT LIKE '0\_graphpg\_%');
    named := ARRAY(SELECT unnest(required) UNION
        SELECT attname::text COLLATE "default" FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND attname = ANY (optional));

    FOREACH op IN ARRAY operations LOOP
        IF op = 'update' THEN
            -- Not IS DISTINCT FROM: json, point and xml have no equality, and would fail the user's update.
            parts := parts || jsonb_build_object('upd', 'UPDATE ON ' || source || ' FOR EACH ROW' || CASE
                WHEN watched = '{}' THEN ''
                ELSE (SELECT format(' WHEN (record_image_ne(ROW(%s), ROW(%s)))',
                    string_agg(format('OLD.%I', c), ', '), string_agg(format('NEW.%I', c), ', ')) FROM unnest(watched) c) END);
        ELSIF per_row THEN
            parts := parts || jsonb_build_object(left(op, 3), format('%s ON %s FOR EACH ROW', op, source));
        ELSE
            op := format('%s ON %s REFERENCING %s TABLE AS changed', op, source, CASE op WHEN 'insert' THEN 'NEW' ELSE 'OLD' END);
            -- `solo` never fires. While it exists, PostgreSQL refuses to put the table under a parent,
            -- through which writes would go unseen.
            parts := parts || jsonb_build_object(left(op, 3), op || ' FOR EACH STATEMENT', 'solo', op || ' FOR EACH ROW WHEN (false)');
        END IF;
    END LOOP;
    IF named <> '{}' THEN
        parts := parts || jsonb_build_object('col', format('UPDATE OF %s ON %s FOR EACH STATEMENT WHEN (false)',
            (SELECT string_agg(quote_ident(c), ', ') FROM unnest(named) c), source));
    END IF;

    PERFORM drop_capture(capture_name);
    EXECUTE format($f$CREATE FUNCTION %I() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
        SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'iso_8601' SET bytea_output = 'hex'
        SET extra_float_digits = 1 SET lc_monetary FROM CURRENT SET standard_conforming_strings = on AS %L$f$, handler, body);
    FOR part IN SELECT * FROM jsonb_each_text(parts) LOOP
        EXECUTE format('CREATE TRIGGER %I AFTER %s EXECUTE FUNCTION %I(%L)', prefix || part.key, part.value, handler, source);
    END LOOP;

    FOR part IN SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee
        FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        WHERE oid = quote_ident(handler)::regproc AND grantee <> proowner
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %I FROM %s', handler, part.grantee);
    END LOOP;
    -- A new partition gets copies of the triggers, for which its maker needs this right.
    IF captured.relkind = 'p' THEN
        EXECUTE format('GRANT EXECUTE ON FUNCTION %I TO %s', handler, captured.relowner::regrole);
    END IF;

    INSERT INTO capture (name, fingerprint, source, parts, named)
    VALUES (capture_name, wanted, source, ARRAY(SELECT prefix || jsonb_object_keys(parts)), named);
    -- A renamed table keeps what is remembered of its columns.
    INSERT INTO layout (source, relation, columns)
    VALUES (source, target, coalesce((SELECT columns FROM layout WHERE relation = target AND columns <> '{}' LIMIT 1), '{}'))
    ON CONFLICT ON CONSTRAINT layout_pkey DO UPDATE SET relation = target;
END $$;
