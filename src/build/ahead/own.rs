//! Fills our own cache: each distinct kernel once, a few to a program.

use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexMap;
use indexmap::map::Entry;
use rayon::prelude::*;

use super::report::Outcome;
use super::{Compiler, Piece, Plan, Task, build_retrying};
use crate::build::cohort::cohorts;
use crate::build::disk::{Fresh, Search, count_misses};
use crate::build::recipe::Recipe;
use crate::build::{Choice, Error, Result, Route, RouteChoice};
use crate::cache::{self, Cache, Key, Miss};
use crate::image::Kernel;

// Kernels that share a program share its fixed costs and their common functions. But a run loads
// the whole program, and a failure or an interruption wastes all of it.
const MAX_BATCH_PIECES: usize = 8;
const MAX_BATCH_WEIGHT: u64 = 256 << 10;

/// The pieces of some kernels, and the kernels that cannot be built.
type Divided = (Vec<Piece>, Vec<(Piece, Error)>);

impl Plan<'_> {
    pub(super) fn own_tasks(&self, cache: &Cache, route: RouteChoice) -> Result<Vec<Task>> {
        let kernels = self.order.kernels;
        let by_image = by_first_image(kernels);
        let divided: Vec<Divided> = by_image
            .par_iter()
            .map(|indices| self.divide(indices, route))
            .collect();
        let (pieces, refused): (Vec<_>, Vec<_>) = divided.into_iter().unzip();
        let distinct = without_copies(pieces.into_iter().flatten());
        let mut pieces = self.take_shard(distinct, refused.into_iter().flatten().collect())?;

        let keys: Vec<Key> = pieces.iter().flat_map(|piece| piece.keys.clone()).collect();
        let missing = cache.missing(&keys);
        pieces.retain(|piece| {
            let cached = match piece.keys[..] {
                [key] => !missing.contains(&key),
                _ => Search::new(cache).find(&piece.keys).is_ok(),
            };
            if cached {
                self.settle(piece, Outcome::Cached);
            }
            !cached
        });
        Ok(batches(pieces, self.order.jobs))
    }

    /// Divides kernels of one image into the least pieces.
    fn divide(&self, indices: &[usize], route: RouteChoice) -> Divided {
        let (mut chosen, mut refused) = (Vec::new(), Vec::new());
        for &index in indices {
            match self.choose(index, route) {
                Ok((choice, _, key)) => chosen.push((index, choice, key)),
                Err(error) => {
                    let image = &self.order.kernels[index].images()[0];
                    refused.push((Piece::new(image, vec![index], 0), error));
                }
            }
        }
        let choices: Vec<_> = chosen.iter().map(|(_, choice, _)| choice).collect();
        let pieces = cohorts(&choices).into_iter().map(|cohort| {
            let members = cohort.iter().map(|&member| &chosen[member]);
            let weight = members.clone().map(|(_, choice, _)| weight(choice)).sum();
            let (kernels, keys) = members.map(|(index, _, key)| (*index, *key)).unzip();
            Piece {
                keys,
                route: Some(choices[cohort[0]].route()),
                ..Piece::new(choices[cohort[0]].image(), kernels, weight)
            }
        });
        let pieces = pieces.collect();
        for image in indices
            .iter()
            .flat_map(|&index| self.order.kernels[index].images())
        {
            self.order.catalog.forget(image);
        }
        (pieces, refused)
    }

    fn choose(&self, index: usize, route: RouteChoice) -> Result<(Choice, Recipe, Key)> {
        let order = &self.order;
        let choice = order
            .catalog
            .choose(&order.kernels[index], order.device, route, None)?;
        let recipe = Recipe::new(&choice, choice.values(order.constants)?, "");
        let key = recipe.keys(&self.toolchain, [choice.symbol()])?[0];
        Ok((choice, recipe, key))
    }

    /// Builds `pieces` as one program, or if that fails, each alone.
    pub(super) fn build_own(
        &self,
        cache: &Cache,
        route: RouteChoice,
        pieces: &[Piece],
        compiler: &mut dyn Compiler,
    ) -> Result<(), cache::Error> {
        let keys: Vec<Key> = pieces.iter().flat_map(|piece| piece.keys.clone()).collect();
        let _claim = cache.claim(&keys)?;
        let mut search = Search::new(cache);
        let mut wanted = Vec::new();
        for piece in pieces {
            match search.find(&piece.keys) {
                Ok(_) => self.settle(piece, Outcome::Cached),
                Err(miss) => wanted.push((piece, miss)),
            }
        }
        if wanted.len() > 1
            && let Ok(fresh) = self.compile(&wanted, route, compiler)
        {
            return self.store(cache, fresh, &wanted);
        }
        for alone in wanted.chunks(1) {
            match self.compile(alone, route, compiler) {
                Ok(fresh) => self.store(cache, fresh, alone)?,
                Err(outcome) => self.settle(alone[0].0, outcome),
            }
        }
        Ok(())
    }

    fn compile(
        &self,
        pieces: &[(&Piece, Miss)],
        route: RouteChoice,
        compiler: &mut dyn Compiler,
    ) -> Result<Fresh<'_>, Outcome> {
        let started = Instant::now();
        let indices = pieces.iter().flat_map(|(piece, _)| &piece.kernels);
        let chosen: Result<Vec<_>> = indices.map(|&index| self.choose(index, route)).collect();
        let chosen = chosen.map_err(|error| Outcome::of(&error))?;
        let recipe = &chosen[0].1;
        let choices: Vec<_> = chosen.iter().map(|(choice, ..)| choice).collect();
        let prepared = recipe
            .prepare(&self.toolchain, &choices)
            .map_err(|error| Outcome::of(&error))?;
        let binary = match pieces {
            [_] => build_retrying(compiler, &prepared.submission, &prepared.names)?,
            // Each is tried again anyway, alone.
            _ => compiler.build(&prepared.submission, &prepared.names)?,
        };
        Ok(Fresh {
            device: &self.order.device.name,
            route: recipe.route,
            build_ms: started.elapsed().as_secs_f64() * 1e3,
            kernels: prepared.kernels,
            binary,
        })
    }

    fn store(
        &self,
        cache: &Cache,
        fresh: Fresh,
        pieces: &[(&Piece, Miss)],
    ) -> Result<(), cache::Error> {
        fresh.store(cache)?;
        count_misses(
            cache,
            pieces.iter().map(|(piece, miss)| (piece.keys.len(), *miss)),
        );
        pieces
            .iter()
            .for_each(|(piece, _)| self.settle(piece, Outcome::Built));
        Ok(())
    }
}

fn weight(choice: &Choice) -> u64 {
    match choice.route() {
        // It is only loaded. That must also come last, since afterwards Intel's CPU driver would
        // build for the image's instruction set, which may be older than the machine's.
        Route::Native => 1,
        _ => choice.image().size() / choice.image().kernels().len().max(1) as u64,
    }
}

/// The indices of `kernels`, so grouped that each image needs parsing only once.
fn by_first_image(kernels: &[Kernel]) -> Vec<Vec<usize>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for (index, kernel) in kernels.iter().enumerate() {
        groups
            .entry(Arc::as_ptr(&kernel.images()[0]))
            .or_default()
            .push(index);
    }
    groups.into_values().collect()
}

fn without_copies(pieces: impl Iterator<Item = Piece>) -> Vec<Piece> {
    let mut distinct: IndexMap<Vec<Key>, Piece> = IndexMap::new();
    for piece in pieces {
        match distinct.entry(piece.keys.clone()) {
            Entry::Occupied(first) => first.into_mut().copies.extend(piece.kernels),
            Entry::Vacant(slot) => drop(slot.insert(piece)),
        }
    }
    distinct.into_values().collect()
}

/// Batches stay small enough that every compiler gets some.
fn batches(pieces: Vec<Piece>, jobs: usize) -> Vec<Task> {
    let most = pieces.len().div_ceil(jobs.max(1)).min(MAX_BATCH_PIECES);
    let mut tasks: Vec<Task> = Vec::new();
    for piece in pieces {
        let has_room = |task: &&mut Task| {
            Arc::ptr_eq(&task.image, &piece.image)
                && task.pieces[0].route == piece.route
                && task.pieces.len() < most
                && task.weight() + piece.weight <= MAX_BATCH_WEIGHT
        };
        match tasks.last_mut().filter(has_room) {
            Some(task) => task.pieces.push(piece),
            None => tasks.push(Task {
                image: piece.image.clone(),
                pieces: vec![piece],
            }),
        }
    }
    tasks
}
