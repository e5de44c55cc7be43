-- As in a trigger's function. Without row security PostgreSQL raises rather than hides rows.
SET LOCAL TimeZone = 'UTC';
SET LOCAL DateStyle = 'ISO';
SET LOCAL IntervalStyle = 'iso_8601';
SET LOCAL bytea_output = 'hex';
SET LOCAL extra_float_digits = 1;
SET LOCAL row_security = off;
SET LOCAL lock_timeout = '200ms';
SET LOCAL jit = off;
