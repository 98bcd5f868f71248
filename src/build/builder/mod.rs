//! Builds the kernels that one context needs.

mod supply;

use std::collections::BTreeSet;
use std::sync::Mutex;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::cohort::{cohorts, common_values, conflict};
use super::memory::Programs;
use super::recipe::Recipe;
use super::toolchain::Toolchain;
use super::{
    Catalog, Choice, Constants, Error, Form, Launchable, Result, Route, RouteChoice, Submission,
    Values, lock,
};
use crate::cache::Cache;
use crate::image::Kernel;
use crate::opencl::{self, Context, Program, Vendor};
use supply::Wanted;

/// Builds and caches the programs of one context. Threads may share it.
pub struct Builder {
    context: Context,
    route: RouteChoice,
    cache: Option<Cache>,
    pub(super) toolchain: Toolchain,
    programs: Programs,
    warnings: Mutex<BTreeSet<String>>,
}

/// A kernel that is wanted, with its image's constants.
#[derive(Clone, Debug)]
pub struct Request {
    /// The kernel and its image.
    pub choice: Choice,
    /// From [`Choice::values`].
    pub values: Values,
    /// Build options, which follow the image's own.
    pub options: String,
}

impl Builder {
    /// A builder whose in-memory cache is empty.
    pub fn new(context: Context, route: RouteChoice, cache: Option<Cache>) -> Self {
        Self {
            toolchain: Toolchain::new(context.info()),
            context,
            route,
            cache,
            programs: Programs::default(),
            warnings: Mutex::default(),
        }
    }

    /// The context that it builds for.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The routes that it may take.
    pub fn route(&self) -> RouteChoice {
        self.route
    }

    /// How many programs the in-memory cache holds.
    pub fn cached_programs(&self) -> usize {
        self.programs.len()
    }

    /// Takes the reasons why programs were not stored on disk, which failed no build.
    pub fn warnings(&self) -> Vec<String> {
        std::mem::take(&mut *lock(&self.warnings))
            .into_iter()
            .collect()
    }

    /// As [`Catalog::choose`], but passes over a native image that the driver will not load, such
    /// as one for another processor.
    pub fn choose(
        &self,
        catalog: &Catalog,
        kernel: &Kernel,
        image: Option<usize>,
    ) -> Result<Choice> {
        catalog.choose_where(
            kernel,
            &self.toolchain.device,
            self.route,
            image,
            |choice| {
                if choice.route() == Route::Native && kernel.images().len() > 1 {
                    let recipe = Recipe::new(choice, choice.values(&Constants::new())?, "");
                    self.obtain(&recipe, vec![vec![choice]])?;
                }
                Ok(())
            },
        )
    }

    /// The kernels of one job, in the order asked. Those that no cache holds are built with only
    /// what they reach: one program for each image and set of values, several at a time.
    pub fn kernels(&self, requests: &[Request]) -> Vec<Result<Launchable>> {
        let mut results: Vec<_> = requests.iter().map(|_| None).collect();
        let groups = group(requests, |index, error| results[index] = Some(Err(error)));
        let build = |(recipe, cohorts): (&Recipe, &Vec<Vec<usize>>)| {
            self.launchables(recipe, cohorts, requests)
        };
        // One program, the usual case, is not worth starting threads for. Oclgrind's compiler
        // corrupts its heap when two threads use it.
        let in_turn = groups.len() == 1 || self.context.info().vendor() == Vendor::Oclgrind;
        let built: Vec<_> = if in_turn {
            groups.iter().map(build).collect()
        } else {
            Vec::from_iter(&groups)
                .into_par_iter()
                .with_max_len(1)
                .map(build)
                .collect()
        };
        for (index, result) in built.into_iter().flatten() {
            results[index] = Some(result);
        }
        results
            .into_iter()
            .map(|result| result.expect("every request is in a group or has failed"))
            .collect()
    }

    /// Builds the caller's own OpenCL C. It is in neither cache: what it includes may have changed.
    pub fn source(&self, text: &str, options: &str) -> Result<Program> {
        let code = text.trim_start_matches('\u{feff}').to_owned().into();
        let submission = Submission {
            form: Form::Source,
            code,
            options: options.into(),
        };
        let built = self.retrying(|| submission.build(&self.context));
        built.map_err(|cause| Error::Build {
            kernels: "the OpenCL C source".into(),
            cause,
        })
    }

    /// Runs `attempt`, and once more with the cache emptied if the driver ran out of something.
    pub(super) fn retrying<T>(&self, attempt: impl Fn() -> opencl::Result<T>) -> opencl::Result<T> {
        match attempt() {
            Err(error) if error.is_exhaustion() => {
                self.programs.clear();
                attempt()
            }
            result => result,
        }
    }

    fn launchables(
        &self,
        recipe: &Recipe,
        cohorts: &[Vec<usize>],
        requests: &[Request],
    ) -> Vec<(usize, Result<Launchable>)> {
        let kernels = cohorts.iter().map(|cohort| {
            cohort
                .iter()
                .map(|&index| &requests[index].choice)
                .collect()
        });
        let indices = cohorts.iter().flatten().copied();
        match self.obtain(recipe, kernels.collect()) {
            Ok(wanted) => indices
                .zip(wanted.iter().flat_map(Wanted::launchables))
                .collect(),
            // Building apart finds the kernels at fault, and spares the others.
            Err(error)
                if cohorts.len() > 1
                    && !matches!(&error, Error::Build { cause, .. } if cause.is_exhaustion()) =>
            {
                cohorts
                    .chunks(1)
                    .flat_map(|cohort| self.launchables(recipe, cohort, requests))
                    .collect()
            }
            Err(error) => indices.map(|index| (index, Err(error.clone()))).collect(),
        }
    }
}

/// Sorts requests, by index, into cohorts and those into recipes.
fn group(
    requests: &[Request],
    mut fail: impl FnMut(usize, Error),
) -> IndexMap<Recipe, Vec<Vec<usize>>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    let choices: Vec<_> = requests.iter().map(|request| &request.choice).collect();
    for cohort in cohorts(&choices) {
        let members: Vec<_> = cohort
            .iter()
            .map(|&index| (choices[index], &requests[index].values))
            .collect();
        let options = &requests[cohort[0]].options;
        let values = match cohort
            .iter()
            .find(|&&index| requests[index].options != *options)
        {
            Some(&other) => Err(conflict(members[0].0, choices[other], "sets of options")),
            None => common_values(&members),
        };
        match values {
            Ok(values) => groups
                .entry(Recipe::new(members[0].0, values, options))
                .or_default()
                .push(cohort),
            Err(error) => cohort
                .into_iter()
                .for_each(|index| fail(index, error.clone())),
        }
    }
    groups
}
