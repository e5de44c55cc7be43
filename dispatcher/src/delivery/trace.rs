//! An attempt at an event that has a trace is a span of that trace. Unless traces are exported, the span is the
//! writer's own, so the receiver's spans hang from that.

use std::time::{Instant, SystemTime};

use graphpg_events_outbox::{Outcome, Receipt, Traceparent};
use opentelemetry::global::{self, BoxedSpan};
use opentelemetry::trace::{
    Span, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState,
    Tracer,
};
use opentelemetry::{Context, KeyValue};

pub(super) struct AttemptSpan(BoxedSpan);

impl AttemptSpan {
    pub(super) fn start(
        receipt: &Receipt,
        traceparent: Option<Traceparent>,
        kind: SpanKind,
        at: Instant,
    ) -> Option<Self> {
        let Traceparent { trace_id, span_id, flags } = traceparent?;
        let (trace_id, span_id) = (TraceId::from_bytes(trace_id), SpanId::from_bytes(span_id));
        let parent =
            SpanContext::new(trace_id, span_id, TraceFlags::new(flags), true, TraceState::NONE);
        let destination = &receipt.lease.queue.destination;
        let attributes = [
            KeyValue::new("graphpg.destination", destination.key().to_owned()),
            KeyValue::new("graphpg.event.id", receipt.id.to_string()),
            KeyValue::new("graphpg.attempt", i64::from(receipt.attempts) + 1),
        ];
        let tracer = global::tracer("graphpg-events");
        let span = tracer
            .span_builder(format!("deliver {}", destination.trigger_name()))
            .with_kind(kind)
            .with_start_time(SystemTime::now() - at.elapsed())
            .with_attributes(attributes)
            .start_with_context(&tracer, &Context::new().with_remote_span_context(parent));
        Some(Self(span))
    }

    /// What the receiver is to take as its parent.
    pub(super) fn traceparent(&self) -> Traceparent {
        let context = self.0.span_context();
        Traceparent {
            trace_id: context.trace_id().to_bytes(),
            span_id: context.span_id().to_bytes(),
            flags: context.trace_flags().to_u8(),
        }
    }

    pub(super) fn end(mut self, outcome: &Outcome) {
        if let Some(code) = outcome.attempt.as_ref().and_then(|attempt| attempt.status_code) {
            self.0.set_attribute(KeyValue::new("http.response.status_code", i64::from(code)));
        }
        if let Some(error) = &outcome.error {
            self.0.set_status(Status::error(error.text.clone()));
        }
        self.0.end();
    }
}
