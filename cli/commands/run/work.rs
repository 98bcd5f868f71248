//! The worker's side: it loads the driver, and runs jobs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{PipeReader, Read};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use clap::ValueEnum;
use offload::build::{Builder, Catalog, RouteChoice};
use offload::cache::Cache;
use offload::job::{self, Fault, Interval, Options, Phase, Plan, Progress, Report};
use offload::opencl::{self, Context, Device};
use serde::{Deserialize, Serialize};

use super::monitor::Monitor;
use super::{Args, Origin};
use crate::exit::{Exit, print_warning};
use crate::settings::Settings;
use crate::worker::Sender;

#[derive(Serialize, Deserialize)]
pub enum Message {
    Phase(Phase),
    Finished(Report, Vec<Interval>),
}

/// The machine's devices, and the one that jobs most likely want, already open.
type Loaded = opencl::Result<(Vec<Device>, Option<Context>)>;

struct Work<'a> {
    args: &'a Args,
    cache: Option<Cache>,
    loading: Option<JoinHandle<Loaded>>,
    loaded: Loaded,
    /// By device, and by whether they serve `--against`: the two sides must share no program, as
    /// device globals live in programs.
    builders: HashMap<(usize, bool), Arc<Builder>>,
}

pub fn run(
    args: &Args,
    origins: &[Origin],
    cache: Option<Cache>,
    sender: &Sender<Message>,
    mut go: PipeReader,
) {
    let settings = args.settings.clone();
    let loading = thread::spawn(move || load_driver(&settings));
    let mut work = Work {
        args,
        cache,
        loading: Some(loading),
        loaded: Ok((Vec::new(), None)),
        builders: HashMap::new(),
    };
    let finisher = Finisher {
        sender: sender.clone(),
        with_steps: !args.format.is_text() || args.repeat.is_some(),
    };
    let monitor = Monitor::start(finisher.clone());
    for origin in origins {
        let phases = sender.clone();
        let progress = Arc::new(Progress::new(move |phase| {
            // Now, because a driver's compiler installs handlers of its own.
            Monitor::catch_signals();
            phases.send(&Message::Phase(phase));
        }));
        monitor.watch(&progress);
        let plan = args.plan(origin);
        if let Err(error) = plan
            .as_ref()
            .map_err(job::Error::clone)
            .and_then(|plan| work.run(plan, &progress))
        {
            progress.fail(&error);
        }
        finisher.finish(&progress);
        // After the last job the supervisor ends this process, which is quicker than tidying up.
        if go.read_exact(&mut [0]).is_err() {
            break;
        }
    }
}

/// Sends a job's report.
#[derive(Clone)]
pub struct Finisher {
    sender: Sender<Message>,
    with_steps: bool,
}

impl Finisher {
    pub fn finish(&self, progress: &Progress) {
        let (mut report, timeline) = progress.finish();
        if !self.with_steps {
            report.steps.clear();
        }
        self.sender.send(&Message::Finished(report, timeline));
    }
}

fn load_driver(settings: &Settings) -> Loaded {
    let devices = opencl::devices()?;
    let likely = settings
        .device(&devices, &Catalog::new(Vec::new()), &[])
        .ok();
    Ok((
        devices,
        likely.and_then(|device| Context::new(&device).ok()),
    ))
}

impl Work<'_> {
    fn run(&mut self, plan: &Plan, progress: &Progress) -> Result<(), job::Error> {
        let args = self.args;
        let options = Options {
            repeat: args.repeat,
            guards: !args.no_guards,
            trace: args.trace.is_some(),
            keep_values: !args.format.is_text(),
        };
        plan.prepare();
        let builder = self.builder(plan, &args.settings, false)?;
        let out = &mut crate::output::stdout();
        match &args.against {
            None => plan.run(&builder, options, progress, out),
            Some(against) => {
                let other = self.builder(
                    plan,
                    &other_settings(&args.settings, &builder, against),
                    true,
                )?;
                plan.run_against(
                    [&builder, &other],
                    args.one.tolerance().map_err(failure)?,
                    options,
                    progress,
                    out,
                );
            }
        }
        builder
            .warnings()
            .iter()
            .for_each(|warning| print_warning(warning));
        Ok(())
    }

    fn builder(
        &mut self,
        plan: &Plan,
        settings: &Settings,
        against: bool,
    ) -> Result<Arc<Builder>, job::Error> {
        if let Some(loading) = self.loading.take() {
            self.loaded = loading
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
        let (devices, open) = self.loaded.as_ref().map_err(opencl::Error::clone)?;
        let device = settings
            .device(
                devices,
                plan.catalog(),
                &Vec::from_iter(plan.kernels().cloned()),
            )
            .map_err(failure)?;
        Ok(match self.builders.entry((device.index(), against)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let open = open
                    .clone()
                    .filter(|context| context.device().index() == device.index());
                let context = open.map_or_else(|| Context::new(&device), Ok)?;
                place
                    .insert(Arc::new(Builder::new(
                        context,
                        settings.route,
                        self.cache.clone(),
                    )))
                    .clone()
            }
        })
    }
}

/// What `--against` names: a route on the same device, `DEVICE:ROUTE`, or a device.
fn other_settings(settings: &Settings, first: &Builder, against: &str) -> Settings {
    let (device, route) = against.rsplit_once(':').unwrap_or(("", against));
    let (device, route) = match RouteChoice::from_str(route, true) {
        Ok(route) if device.is_empty() => (first.context().device().index().to_string(), route),
        Ok(route) => (device.into(), route),
        Err(_) => (against.into(), RouteChoice::default()),
    };
    Settings {
        device: Some(device),
        route,
        ..settings.clone()
    }
}

fn failure(error: anyhow::Error) -> job::Error {
    let fault = if Exit::of(&error) == Exit::Device {
        Fault::Device
    } else {
        Fault::Input
    };
    job::Error::new(fault, format!("{error:#}"))
}
