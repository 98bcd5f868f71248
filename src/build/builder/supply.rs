//! Gets programs from memory, from disk or from the driver's compiler, in that order.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::Builder;
use crate::build::disk::{Fresh, Search, count_misses};
use crate::build::memory::Turn;
use crate::build::recipe::{Recipe, describe};
use crate::build::{Built, Choice, Error, Launchable, Origin, Result, Submission, lock};
use crate::cache::{Cache, Key, Miss, StoredKernel, StoredProgram};

/// Kernels that must be in one program, and the search for that program.
pub(in crate::build) struct Wanted<'a> {
    kernels: Vec<&'a Choice>,
    pub keys: Vec<Key>,
    program: Option<Arc<Built>>,
    reused: bool,
    miss: Miss,
}

impl Builder {
    /// Finds or builds a program for each of `cohorts`.
    pub(in crate::build) fn obtain<'a>(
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
            cohort.reused = cohort
                .program
                .as_ref()
                .is_some_and(|program| program.delivered.load(Ordering::Relaxed));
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
            if let Entry::Vacant(slot) = loaded.entry(id) {
                let Some(program) = self.revive(recipe, stored, cohort, started)? else {
                    search.reject(id);
                    cohort.miss = Miss::Rejected;
                    continue;
                };
                saved_ms -= program.build_ms;
                turn.add(program.clone());
                slot.insert(program);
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
            count_misses(
                cache,
                missing(wanted).map(|cohort| (cohort.keys.len(), cohort.miss)),
            );
            if let Err(reason) = self.store(cache, &program, prepared.kernels) {
                lock(&self.warnings).insert(format!("not cached: {reason}"));
            }
        }
        turn.add(program.clone());
        missing(wanted).for_each(|cohort| cohort.program = Some(program.clone()));
        Ok(())
    }

    fn store(
        &self,
        cache: &Cache,
        built: &Built,
        kernels: Vec<StoredKernel>,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let fresh = Fresh {
            device: &self.toolchain.device.name,
            route: built.route,
            binary: built.program.binary()?.into(),
            // Some drivers do part of their compiling only when asked for the binary.
            build_ms: built.started.elapsed().as_secs_f64() * 1e3,
            kernels,
        };
        Ok(fresh.store(cache)?)
    }
}

impl Wanted<'_> {
    /// Hands over the program that was found.
    pub fn deliver(&self) -> &Arc<Built> {
        let program = self.program.as_ref().expect("every cohort was served");
        program.delivered.store(true, Ordering::Relaxed);
        program
    }

    pub fn launchables(&self) -> impl Iterator<Item = Result<Launchable>> {
        let program = self.deliver();
        let kernels = self.kernels.iter().zip(&self.keys);
        kernels.map(|(choice, key)| Launchable::new(choice, program, *key, self.reused))
    }
}

fn missing<'w, 'a>(wanted: &'w mut [Wanted<'a>]) -> impl Iterator<Item = &'w mut Wanted<'a>> {
    wanted.iter_mut().filter(|cohort| cohort.program.is_none())
}
