SELECT ARRAY(
    SELECT virtualtransaction FROM pg_locks
    WHERE granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND (relation = ANY ($1) OR pg_partition_root(relation) = ANY ($1))) AS holders
