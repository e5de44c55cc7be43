-- Citus. Every node has an outbox of its own, so the schema's DDL stays local. Only the handlers and the parts of a
-- trigger on one of Citus's tables go from the coordinator to the workers.

CREATE FUNCTION has_citus() RETURNS boolean LANGUAGE sql STABLE RETURN to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL;

-- Changes one of Citus's settings until the transaction ends, and returns what it was. Without Citus it does nothing.
CREATE FUNCTION set_citus(setting text, value text) RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    was text := current_setting('citus.' || setting, true);
BEGIN
    IF has_citus() THEN
        PERFORM set_config('citus.' || setting, value, true);
    END IF;
    RETURN was;
END $$;

-- Whether Citus manages a table. A reference table has one shard, of which every node has a copy.
CREATE FUNCTION citus_table(relation oid, OUT is_managed boolean, OUT copied_shard bigint)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    IF has_citus() THEN
        SELECT true, CASE WHEN repmodel = 't' THEN (SELECT min(shardid) FROM pg_dist_shard WHERE logicalrelid = relation) END
        INTO is_managed, copied_shard FROM pg_dist_partition WHERE logicalrelid = relation;
    END IF;
END $$;

-- For a reference table, the statement that ends a handler on every node but one. It uses nothing of our
-- schema, because a new worker gets its copy of the table before it has an outbox.
CREATE FUNCTION other_copies_sql(relation oid) RETURNS text LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT format('IF (SELECT l.groupid FROM pg_dist_local_group l) <> (SELECT min(p.groupid) FROM pg_dist_placement p, pg_dist_node n
        WHERE p.shardid = %s AND n.groupid = p.groupid AND n.isactive) THEN RETURN NULL; END IF;', copied_shard)
    FROM citus_table(relation) WHERE copied_shard IS NOT NULL
$$;

-- Sets what Citus needs to install a trigger on this table, and returns the settings to put back afterwards.
CREATE FUNCTION prepare_citus(relation oid) RETURNS jsonb LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    lacking text;
BEGIN
    IF (citus_table(relation)).is_managed IS NULL THEN
        RETURN jsonb_build_object('enable_ddl_propagation', set_citus('enable_ddl_propagation', 'off'));
    END IF;
    -- A handler on a worker that has no outbox, or an older one, would fail the application's writes.
    SELECT string_agg(nodename || ':' || nodeport, ', ') INTO lacking FROM run_command_on_workers(
        format('SELECT %1$I.is_shard() AND migration >= %2$s FROM %1$I.version', current_schema, (SELECT migration FROM version)))
    WHERE NOT success OR result <> 't';
    IF lacking IS NOT NULL THEN
        PERFORM refuse('object_not_in_prerequisite_state',
            'the workers %s have no outbox yet, or an older one: run graphpg-events with `shards: citus`, or apply the DDL for a shard there first', lacking);
    END IF;
    RETURN jsonb_build_object('enable_ddl_propagation', set_citus('enable_ddl_propagation', 'on'),
        'enable_unsafe_triggers', set_citus('enable_unsafe_triggers', 'on'),
        'multi_shard_modify_mode', set_citus('multi_shard_modify_mode', 'sequential'));
END $$;

-- On a worker, which installs no trigger itself, this starts the memory of a table's columns.
CREATE FUNCTION note_layout(capture_name text, source text, relation oid) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO layout AS l (source, relation, columns)
    SELECT $2, $3, current_layout(jsonb_populate_record(NULL::trigger_settings, jsonb_build_object('name', $1, 'source', $2)), $3)
    WHERE NOT EXISTS (SELECT FROM layout known WHERE known.source = $2 AND known.relation::oid = $3)
    ON CONFLICT ON CONSTRAINT layout_pkey DO UPDATE SET relation = excluded.relation;
END $$;
