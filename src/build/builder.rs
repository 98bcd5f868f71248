//! Gets kernels from memory, from disk or from the driver's compiler, in that order.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::cohort::{cohorts, common_values, conflict};
use super::disk::{Fresh, Search};
use super::memory::{Programs, Turn};
use super::recipe::{Recipe, describe};
use super::toolchain::Toolchain;
use super::{
    Built, Catalog, Choice, Constants, Error, Form, Launchable, Origin, Result, Route, RouteChoice,
    Submission, Values, lock,
};
use crate::cache::{Cache, Key, Miss, StoredProgram};
use crate::image::Kernel;
use crate::opencl::{self, Context, Program};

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

/// Kernels that must be in one program, and the search for that program.
pub(super) struct Wanted<'a> {
    kernels: Vec<&'a Choice>,
    pub keys: Vec<Key>,
    pub program: Option<Arc<Built>>,
    reused: bool,
    miss: Miss,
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
        // One program, the usual case, is not worth starting threads for.
        let built: Vec<_> = match groups.len() {
            1 => groups.iter().map(build).collect(),
            _ => Vec::from_iter(&groups)
                .into_par_iter()
                .with_max_len(1)
                .map(build)
                .collect(),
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

    /// Finds or builds a program for each of `cohorts`.
    pub(super) fn obtain<'a>(
        &self,
        recipe: &Recipe,
        cohorts: Vec<Vec<&'a Choice>>,
    ) -> Result<Vec<Wanted<'a>>> {
        let wanted = cohorts.into_iter().map(|kernels| {
            let keys = recipe.keys(
                &self.toolchain,
                kernels.iter().map(|kernel| kernel.symbol()),
            )?;
            Ok(Wanted {
                kernels,
                keys,
                program: None,
                reused: false,
                miss: Miss::Absent,
            })
        });
        let mut wanted = wanted.collect::<Result<Vec<_>>>()?;
        if self.reuse(recipe, &mut wanted) {
            return Ok(wanted);
        }
        let turn = self.programs.take_turn(recipe);
        if self.reuse(recipe, &mut wanted) {
            return Ok(wanted);
        }
        let mut _claim = None;
        if let Some(cache) = &self.cache {
            let mut search = Search::new(cache);
            if self.load(recipe, &turn, &mut search, &mut wanted)? {
                return Ok(wanted);
            }
            // Where no lock can be had nothing can be stored either, and storing will say so.
            let keys: Vec<_> = missing(&mut wanted)
                .flat_map(|cohort| cohort.keys.clone())
                .collect();
            _claim = cache.claim(&keys).ok();
            search.refresh();
            if self.load(recipe, &turn, &mut search, &mut wanted)? {
                return Ok(wanted);
            }
        }
        self.build_missing(recipe, &turn, &mut wanted)?;
        Ok(wanted)
    }

    /// Serves what it can from memory, and says whether that was all.
    fn reuse(&self, recipe: &Recipe, wanted: &mut [Wanted]) -> bool {
        for cohort in missing(wanted) {
            cohort.program = self.programs.find(recipe, &cohort.keys);
            cohort.reused = cohort.program.is_some();
        }
        missing(wanted).next().is_none()
    }

    /// Serves what it can from disk, and says whether that was all.
    fn load(
        &self,
        recipe: &Recipe,
        turn: &Turn,
        search: &mut Search,
        wanted: &mut [Wanted],
    ) -> Result<bool> {
        let mut loaded: HashMap<Key, Arc<Built>> = HashMap::new();
        let (mut hits, mut saved_ms) = (0, 0.0);
        for cohort in missing(wanted) {
            let started = Instant::now();
            let stored = match search.find(&cohort.keys) {
                Ok(stored) => stored,
                Err(miss) => {
                    cohort.miss = miss;
                    continue;
                }
            };
            let id = stored.id();
            if !loaded.contains_key(&id) {
                let Some(program) = self.revive(recipe, stored, cohort, started)? else {
                    search.reject(id);
                    cohort.miss = Miss::Rejected;
                    continue;
                };
                saved_ms -= program.build_ms;
                turn.add(program.clone());
                loaded.insert(id, program);
            }
            hits += cohort.keys.len() as u64;
            saved_ms += stored.contents.build_ms * cohort.keys.len() as f64
                / stored.contents.kernels.len() as f64;
            cohort.program = Some(loaded[&id].clone());
        }
        if let Some(cache) = self.cache.as_ref().filter(|_| hits > 0) {
            cache.count(|counters| {
                counters.hits += hits;
                counters.saved_ms += saved_ms as u64;
            });
        }
        Ok(missing(wanted).next().is_none())
    }

    /// Loads a stored program, or gives `None` if the driver rejects it or its kernels.
    fn revive(
        &self,
        recipe: &Recipe,
        stored: &StoredProgram,
        cohort: &Wanted,
        started: Instant,
    ) -> Result<Option<Arc<Built>>> {
        let options = recipe.driver_options(&self.toolchain)?;
        let submission = Submission::binary(stored.binary.clone(), &options);
        let program = match self.retrying(|| submission.build(&self.context)) {
            Ok(program) => Built::new(
                program,
                &stored.contents.kernels,
                recipe.route,
                Origin::Hit,
                started,
            ),
            Err(cause) if cause.is_exhaustion() => {
                return Err(Error::Build {
                    kernels: describe(&cohort.kernels),
                    cause,
                });
            }
            Err(_) => return Ok(None),
        };
        let works = program.holds(&cohort.keys) && program.kernel(cohort.keys[0]).is_ok();
        Ok(works.then(|| Arc::new(program)))
    }

    /// Builds all that is still missing as one program.
    fn build_missing(&self, recipe: &Recipe, turn: &Turn, wanted: &mut [Wanted]) -> Result<()> {
        let started = Instant::now();
        let kernels: Vec<_> = missing(wanted)
            .flat_map(|cohort| cohort.kernels.clone())
            .collect();
        let failed = |cause| Error::Build {
            kernels: describe(&kernels),
            cause,
        };
        let prepared = recipe.prepare(&self.toolchain, &kernels)?;
        let program = self
            .retrying(|| prepared.submission.build(&self.context))
            .map_err(failed)?;
        let program = Arc::new(Built::new(
            program,
            &prepared.kernels,
            recipe.route,
            Origin::Miss,
            started,
        ));
        // Some drivers report a failed build only here, and a failure must not be cached.
        for key in missing(wanted).flat_map(|cohort| &cohort.keys) {
            program.kernel(*key).map_err(failed)?;
        }
        if let Some(cache) = &self.cache {
            cache.count(|counters| {
                for cohort in missing(wanted) {
                    cohort.keys.iter().for_each(|_| counters.miss(cohort.miss));
                }
            });
            let stored = program
                .program
                .binary()
                .map_err(|error| error.to_string())
                .and_then(|binary| {
                    let fresh = Fresh {
                        device: &self.toolchain.device.name,
                        route: recipe.route,
                        build_ms: started.elapsed().as_secs_f64() * 1e3,
                        kernels: prepared.kernels,
                        binary: binary.into(),
                    };
                    fresh.store(cache).map_err(|error| error.to_string())
                });
            lock(&self.warnings).extend(stored.err().map(|reason| format!("not cached: {reason}")));
        }
        turn.add(program.clone());
        missing(wanted).for_each(|cohort| cohort.program = Some(program.clone()));
        Ok(())
    }
}

impl Wanted<'_> {
    fn launchables(&self) -> impl Iterator<Item = Result<Launchable>> {
        let program = self.program.as_ref().expect("every cohort was served");
        let kernels = self.kernels.iter().zip(&self.keys);
        kernels.map(|(choice, key)| Launchable::new(choice, program, *key, self.reused))
    }
}

fn missing<'w, 'a>(wanted: &'w mut [Wanted<'a>]) -> impl Iterator<Item = &'w mut Wanted<'a>> {
    wanted.iter_mut().filter(|cohort| cohort.program.is_none())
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
