//! Writes timelines in Chrome's trace format, which Perfetto opens: a process for each job.

use std::path::Path;

use anyhow::Context;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::report::JobReport;

pub fn write(path: &Path, jobs: &[JobReport]) -> anyhow::Result<()> {
    let mut events = Vec::new();
    for (pid, job) in (1..).zip(jobs) {
        let offset_us = (job.started - jobs[0].started).as_secs_f64() * 1e6;
        let mut tracks = IndexSet::new();
        for interval in &job.timeline {
            let tid = 1 + tracks.insert_full(&interval.track).0;
            let (ts, dur) = (offset_us + interval.start_us, interval.duration_us);
            events.push(json!({ "ph": "X", "name": interval.name, "pid": pid, "tid": tid, "ts": ts, "dur": dur }));
        }
        events.push(naming("process_name", pid, 0, &job.job));
        events.extend(
            (1..)
                .zip(tracks)
                .map(|(tid, track)| naming("thread_name", pid, tid, track)),
        );
    }
    let trace = json!({ "displayTimeUnit": "ms", "traceEvents": events });
    offload::files::replace(path, |out| Ok(serde_json::to_writer(out, &trace)?))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn naming(what: &str, pid: usize, tid: usize, name: &str) -> Value {
    json!({ "ph": "M", "name": what, "pid": pid, "tid": tid, "args": { "name": name } })
}
