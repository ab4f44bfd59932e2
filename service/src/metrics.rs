//! What one process has done, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use parking_lot::Mutex;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Metric {
    Requests,
    RequestSeconds,
    Uploads,
    UploadBytes,
    Rejections,
    Deletions,
    Merges,
    Reserved,
    LastSweep,
}

/// Each metric's name after `profmill_`, and its help. Prometheus ends counters with `_total`.
const DESCRIPTIONS: [(Metric, &str, &str); 9] = [
    (Metric::Requests, "requests_total", "Requests that were answered."),
    (Metric::RequestSeconds, "request_seconds_total", "Time spent answering requests."),
    (Metric::Uploads, "uploads_total", "Uploads that were stored, without retries."),
    (Metric::UploadBytes, "upload_bytes_total", "The size of those uploads as stored."),
    (Metric::Rejections, "rejections_total", "Presigned uploads that were found to be bad."),
    (Metric::Deletions, "deletions_total", "Uploads that were deleted."),
    (Metric::Merges, "merges_total", "Downloads that had to be merged, and were not cached."),
    (Metric::Reserved, "reserved_bytes", "Memory that jobs have reserved."),
    (Metric::LastSweep, "last_sweep_timestamp_seconds", "When a sweep last ended well."),
];

/// The values, by metric and by the text of their labels.
#[derive(Default)]
pub(crate) struct Metrics(Mutex<BTreeMap<(Metric, String), f64>>);

impl Metrics {
    pub fn add(&self, metric: Metric, amount: u64) {
        *self.0.lock().entry((metric, String::new())).or_default() += amount as f64;
    }

    pub fn set(&self, metric: Metric, value: f64) {
        self.0.lock().insert((metric, String::new()), value);
    }

    /// `route` is a pattern of the router's own, so there are few and none needs escaping.
    pub fn request(&self, route: &str, status: u16, seconds: f64) {
        let labels = format!(r#"{{route="{route}",status="{status}"}}"#);
        let mut values = self.0.lock();
        *values.entry((Metric::Requests, labels.clone())).or_default() += 1.0;
        *values.entry((Metric::RequestSeconds, labels)).or_default() += seconds;
    }

    pub fn to_text(&self) -> String {
        let (values, mut text) = (self.0.lock(), String::new());
        for (metric, name, help) in DESCRIPTIONS {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            _ = writeln!(text, "# HELP profmill_{name} {help}\n# TYPE profmill_{name} {kind}");
            let mut samples = values.iter().filter(|((of, _), _)| *of == metric).peekable();
            if samples.peek().is_none() && metric > Metric::RequestSeconds {
                _ = writeln!(text, "profmill_{name} 0");
            }
            for ((_, labels), value) in samples {
                _ = writeln!(text, "profmill_{name}{labels} {value}");
            }
        }
        text
    }
}
