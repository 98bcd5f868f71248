//! Turns the rounds of a job into its times and its timeline.

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::execution::Execution;
use super::{Options, Progress};
use crate::job::{DeviceTime, Interval};
use crate::schedule::Timing;

#[derive(Default)]
pub struct Times {
    rounds_ms: Vec<f64>,
    /// By step, a sample for each time that it ran.
    kernels_ms: FxHashMap<usize, Vec<f64>>,
}

impl Times {
    /// Takes the times of a round that was `started` and has just finished.
    pub fn add_round(&mut self, started: Instant, execution: &mut Execution<'_>) {
        let (took, Options { repeat, trace, .. }) = (started.elapsed(), execution.options);
        self.rounds_ms.push(took.as_secs_f64() * 1e3);
        let timings = execution.scheduler.take_timings();
        if trace {
            let ended_us = (started + took - execution.progress.started).as_secs_f64() * 1e6;
            execution
                .progress
                .state()
                .timeline
                .extend(intervals(&timings, ended_us));
        }
        let mut parts_seen: FxHashMap<usize, usize> = FxHashMap::default();
        for timing in timings
            .iter()
            .filter(|timing| timing.is_launch && repeat.is_some())
        {
            let step = timing.command.id;
            let (samples, seen) = (
                self.kernels_ms.entry(step).or_default(),
                parts_seen.entry(step).or_default(),
            );
            // A range that was split is still one launch to the user.
            let earlier = if seen.is_multiple_of(execution.launches[step].len()) {
                None
            } else {
                samples.pop()
            };
            samples.push(
                earlier.unwrap_or(0.0) + timing.end.saturating_sub(timing.start) as f64 / 1e6,
            );
            *seen += 1;
        }
    }

    pub fn report(self, progress: &Progress) {
        let mut state = progress.state();
        state.report.run_ms = summary(self.rounds_ms).map_or(0.0, |time| time.median);
        for (step, samples) in self.kernels_ms {
            if let Some((step, _)) = state.steps.get_mut(step) {
                step.device_ms = summary(samples);
            }
        }
    }
}

/// The device has a clock of its own, so its last completion is put where the host saw the end.
fn intervals(timings: &[Timing], ended_us: f64) -> impl Iterator<Item = Interval> {
    let last = timings.iter().map(|timing| timing.end).max().unwrap_or(0);
    timings.iter().map(move |timing| Interval {
        name: timing.command.name.to_string(),
        track: format!("queue {}", timing.queue),
        start_us: ended_us - last.saturating_sub(timing.start) as f64 / 1e3,
        duration_us: timing.end.saturating_sub(timing.start) as f64 / 1e3,
    })
}

fn summary(mut samples: Vec<f64>) -> Option<DeviceTime> {
    samples.sort_unstable_by(f64::total_cmp);
    let (min, count) = (*samples.first()?, samples.len());
    Some(DeviceTime {
        min,
        median: samples[(count - 1) / 2].midpoint(samples[count / 2]),
    })
}
