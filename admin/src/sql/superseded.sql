WITH chosen AS MATERIALIZED (
    SELECT e.id, trigger_name, coalesce(endpoint_id, trigger_name) AS destination, order_key, order_seq, created_at
    FROM unnest($1) given (id) JOIN ONLY @schema@.event e USING (id) WHERE order_key IS NOT NULL
), latest AS MATERIALIZED (
    SELECT coalesce(endpoint_id, e.trigger_name) AS destination, order_key, max(order_seq) AS order_seq
    FROM (SELECT trigger_name, min(created_at) AS since FROM chosen GROUP BY 1) oldest
    JOIN ONLY @schema@.event e ON e.status = 'delivered' AND e.trigger_name = oldest.trigger_name AND e.settled_at >= since
    WHERE (order_key IN (SELECT order_key FROM chosen)) IS TRUE GROUP BY 1, 2
)
-- A window, unlike a join, takes no longer when the planner has misjudged how many rows there are.
SELECT ARRAY(
    SELECT id FROM (
        SELECT id, order_seq, max(order_seq) FILTER (WHERE id IS NULL) OVER (PARTITION BY destination, order_key) AS last_delivered
        FROM (SELECT id, destination, order_key, order_seq FROM chosen UNION ALL SELECT NULL, * FROM latest) together) compared
    WHERE id IS NOT NULL AND order_seq < last_delivered) AS ids
