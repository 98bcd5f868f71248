//! Knows which kernel is running, without an event for every launch.
//!
//! Each queue's launches form runs of one kernel. Only the end of a run has an event, so the first
//! run whose event is not complete is the one that the device is in.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Label;
use crate::opencl::{Error, Event, EventState, Result};

/// A view of a scheduler's queues from another thread, to name the kernel that hangs or faults.
#[derive(Clone, Debug, Default)]
pub struct Watch(Arc<Mutex<Vec<VecDeque<Run>>>>);

#[derive(Debug)]
struct Run {
    first: Label,
    /// Absent while launches may still be added.
    end: Option<Arc<Event>>,
}

impl Run {
    fn is_over(&self) -> bool {
        self.end
            .as_ref()
            .is_some_and(|end| end.state() == Ok(EventState::Complete))
    }
}

impl Watch {
    /// The launch that each busy queue is at, or the first of a row of launches of that kernel.
    pub fn running(&self) -> Vec<Label> {
        self.lanes().iter().filter_map(current).collect()
    }

    pub(super) fn running_in(&self, lane: usize) -> Option<Label> {
        self.lanes().get(lane).and_then(current)
    }

    /// The error of the lane's last watched launch, if it ended abnormally.
    pub(super) fn failure(&self, lane: usize) -> Result<()> {
        let lanes = self.lanes();
        let last = lanes
            .get(lane)
            .and_then(|runs| runs.iter().rev().find_map(|run| run.end.as_ref()));
        match last.map(|end| end.state()).transpose()? {
            Some(EventState::Failed(status)) => Err(Error::Call {
                call: "its execution",
                status,
            }),
            _ => Ok(()),
        }
    }

    pub(super) fn begin_run(&self, lane: usize, first: &Label) {
        let mut lanes = self.lanes();
        if lanes.len() <= lane {
            lanes.resize_with(lane + 1, VecDeque::new);
        }
        lanes[lane].push_back(Run {
            first: first.clone(),
            end: None,
        });
    }

    /// Takes back the last run, whose launch was refused.
    pub(super) fn cancel_run(&self, lane: usize) {
        self.lanes()[lane].pop_back();
    }

    pub(super) fn end_run(&self, lane: usize, end: Arc<Event>) {
        if let Some(run) = self.lanes()[lane].back_mut() {
            run.end = Some(end);
        }
    }

    /// Frees the runs that are over: all of them if the queue is `idle`.
    pub(super) fn prune(&self, lane: usize, idle: bool) {
        if let Some(runs) = self.lanes().get_mut(lane) {
            let over = if idle {
                runs.len()
            } else {
                runs.partition_point(Run::is_over)
            };
            runs.drain(..over);
        }
    }

    fn lanes(&self) -> MutexGuard<'_, Vec<VecDeque<Run>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn current(runs: &VecDeque<Run>) -> Option<Label> {
    runs.iter()
        .find(|run| !run.is_over())
        .map(|run| run.first.clone())
}
