SELECT (SELECT count(*) FROM @schema@.event WHERE status = 'pending')
        + (SELECT count(*) FROM @schema@.event WHERE status = 'dead')
        + (SELECT coalesce(sum(events), 0)::bigint FROM @schema@.backlog(NULL) WHERE trigger_name = '_webhooks' AND endpoint_id IS NULL) AS undelivered,
    (SELECT count(*) FROM @schema@.instance WHERE seen_at > now() - make_interval(secs => $1)) AS instances,
    -- Triggers, rules, defaults and policies are in no schema, so their addresses tell whose they are.
    ARRAY(
        SELECT DISTINCT regexp_replace(pg_describe_object(classid, objid, objsubid), '^rule "?_RETURN"? on ', '')
        FROM pg_depend,
            pg_identify_object(refclassid, refobjid, 0) needed,
            pg_identify_object(classid, objid, 0) dependent,
            pg_identify_object_as_address(classid, objid, 0) address
        WHERE deptype = 'n' AND refobjid >= 16384 AND needed.schema = quote_ident($2)
            AND coalesce(dependent.schema, quote_ident(address.object_names[1])) <> quote_ident($2)
            AND NOT (dependent.type = 'trigger' AND starts_with(address.object_names[3], '0_graphpg_'))
        ORDER BY 1) AS dependents
