SELECT graphpg_events.define_event_type('invoice.paid', 'An invoice has been paid in full.', NULL, '{"invoiceId": "in_1"}'),
    graphpg_events.define_event_type('invoice.overdue', 'An invoice is past its date.', NULL, '{"invoiceId": "in_1", "days": 3}'),
    graphpg_events.create_endpoint('acme', $1 || '/acme/everything', NULL, $2),
    graphpg_events.create_endpoint('acme', $1 || '/acme/invoices', ARRAY['invoice.paid'], $2),
    graphpg_events.create_endpoint('acme', $3 || '/no-such-page', ARRAY['invoice.overdue'], $2)
