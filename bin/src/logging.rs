//! This file sets up the log, which goes to stderr, and makes a panic end the process.

use std::io::IsTerminal;

use tracing_subscriber::filter::{EnvFilter, LevelFilter, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, fmt};

use crate::cli::LogFormat;

pub(crate) fn start(format: LogFormat) {
    // Each row of the audit trail is given to only one instance, so a quiet log must not drop it.
    let wanted =
        EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    let level = EnvFilter::builder().parse_lossy(format!("audit=info,{wanted}"));
    // At their finer levels, libraries log parameters, headers and bodies, which may hold secrets.
    let is_safe = filter_fn(|event| {
        event.target().starts_with("graphpg_events")
            || event.target() == "audit"
            || *event.level() <= tracing::Level::WARN
    });
    let is_news = filter_fn(|event| !is_otlp_noise(event.name()) && !is_of_broker(event.target()));
    let layer =
        fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let has_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let layer = match format {
        LogFormat::Text => layer.with_ansi(has_colour).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    let subscriber =
        tracing_subscriber::registry().with(level).with(is_safe).with(is_news).with(layer);
    tracing::subscriber::set_global_default(subscriber).ok();
}

/// These libraries log each message that fails, and its attempt has the cause anyway.
fn is_of_broker(target: &str) -> bool {
    ["async_nats", "krafka", "lapin"].iter().any(|library| target.starts_with(library))
}

/// Whether an event of the OTLP library tells the user nothing.
fn is_otlp_noise(name: &str) -> bool {
    // The library logs each failed export twice, and our client logs its cause just once.
    let is_repeat = name.starts_with("Export.Failed")
        || name.ends_with(".ExportError")
        || name == "BatchSpanProcessor.Export.Error";
    // Its timer can fire before the provider is built. It then warns that no metrics will be
    // collected, although the next tick collects them.
    let is_early_tick =
        ["PeriodReader.MeterProviderNotRegistered", "PeriodReaderCollectError"].contains(&name);
    is_repeat || is_early_tick
}

/// Makes a panic on any thread end the process. Left alone, an actor would die with its panic and
/// the process would look healthy while delivering nothing.
pub fn exit_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("stopping on a bug in graphpg-events, with no event lost: {panic}");
        std::process::exit(1);
    }));
}
