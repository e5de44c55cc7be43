//! The recorder turns each series of the `metrics` crate into an OpenTelemetry instrument.
//!
//! A counter or a gauge is only an atomic number, which the provider reads when it exports. So
//! counting takes no lock, and a gauge that several threads move is never exported out of date.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use metrics::{
    Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit,
};
use metrics_util::registry::{Registry, Storage};
use opentelemetry::KeyValue;
use opentelemetry::metrics::Meter;
use parking_lot::Mutex;

pub(crate) struct OtlpRecorder(Registry<Key, Instruments>);

/// Makes the instrument for a series, when that is first used.
struct Instruments {
    meter: Meter,
    /// The bounds of each histogram's buckets, by its name.
    buckets: HashMap<&'static str, &'static [f64]>,
    descriptions: Mutex<HashMap<String, String>>,
}

struct LabelledHistogram {
    histogram: opentelemetry::metrics::Histogram<f64>,
    attributes: Vec<KeyValue>,
}

impl OtlpRecorder {
    pub(crate) fn new(meter: Meter, buckets: HashMap<&'static str, &'static [f64]>) -> Self {
        Self(Registry::new(Instruments { meter, buckets, descriptions: Mutex::default() }))
    }

    fn describe(&self, name: &KeyName, text: &str) {
        self.0.storage().descriptions.lock().insert(name.as_str().into(), text.into());
    }
}

impl Recorder for OtlpRecorder {
    fn describe_counter(&self, name: KeyName, _: Option<Unit>, text: SharedString) {
        self.describe(&name, &text);
    }

    fn describe_gauge(&self, name: KeyName, _: Option<Unit>, text: SharedString) {
        self.describe(&name, &text);
    }

    fn describe_histogram(&self, name: KeyName, _: Option<Unit>, text: SharedString) {
        self.describe(&name, &text);
    }

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        self.0.get_or_create_counter(key, |counter| Counter::from_arc(counter.clone()))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        self.0.get_or_create_gauge(key, |gauge| Gauge::from_arc(gauge.clone()))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        self.0.get_or_create_histogram(key, |histogram| Histogram::from_arc(histogram.clone()))
    }
}

impl Instruments {
    fn description(&self, key: &Key) -> String {
        self.descriptions.lock().get(key.name()).cloned().unwrap_or_default()
    }
}

impl Storage<Key> for Instruments {
    type Counter = Arc<AtomicU64>;
    /// This holds the bits of an `f64`, as the `metrics` crate writes them.
    type Gauge = Arc<AtomicU64>;
    type Histogram = Arc<LabelledHistogram>;

    fn counter(&self, key: &Key) -> Self::Counter {
        let counter = Self::Counter::default();
        let (count, attributes) = (counter.clone(), attributes(key));
        self.meter
            .u64_observable_counter(key.name().to_owned())
            .with_description(self.description(key))
            .with_callback(move |series| series.observe(count.load(Ordering::Relaxed), &attributes))
            .build();
        counter
    }

    fn gauge(&self, key: &Key) -> Self::Gauge {
        let gauge = Self::Gauge::default();
        let (bits, attributes) = (gauge.clone(), attributes(key));
        self.meter
            .f64_observable_gauge(key.name().to_owned())
            .with_description(self.description(key))
            .with_callback(move |series| {
                series.observe(f64::from_bits(bits.load(Ordering::Relaxed)), &attributes);
            })
            .build();
        gauge
    }

    fn histogram(&self, key: &Key) -> Self::Histogram {
        let mut builder = self.meter.f64_histogram(key.name().to_owned());
        if let Some(bounds) = self.buckets.get(key.name()) {
            builder = builder.with_boundaries(bounds.to_vec());
        }
        let histogram = builder.with_description(self.description(key)).build();
        Arc::new(LabelledHistogram { histogram, attributes: attributes(key) })
    }
}

impl HistogramFn for LabelledHistogram {
    fn record(&self, value: f64) {
        self.histogram.record(value, &self.attributes);
    }
}

fn attributes(key: &Key) -> Vec<KeyValue> {
    key.labels()
        .map(|label| KeyValue::new(label.key().to_owned(), label.value().to_owned()))
        .collect()
}
