//! The in-memory cache of one context's programs.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::recipe::Recipe;
use super::{Built, lock};
use crate::cache::Key;

#[derive(Default)]
pub(super) struct Programs {
    programs: Mutex<HashMap<Recipe, Vec<Arc<Built>>>>,
    /// The recipes that some thread is building from. Emptying the cache leaves these alone.
    busy: Mutex<HashSet<Recipe>>,
    freed: Condvar,
}

/// One thread's right to add a recipe's programs.
pub(super) struct Turn<'a> {
    programs: &'a Programs,
    recipe: &'a Recipe,
}

impl Programs {
    pub fn len(&self) -> usize {
        lock(&self.programs).values().map(Vec::len).sum()
    }

    pub fn clear(&self) {
        lock(&self.programs).clear();
    }

    /// A program that holds all of `kernels`.
    pub fn find(&self, recipe: &Recipe, kernels: &[Key]) -> Option<Arc<Built>> {
        let programs = lock(&self.programs);
        programs
            .get(recipe)?
            .iter()
            .find(|program| program.holds(kernels))
            .cloned()
    }

    /// Waits until no other thread builds from `recipe`. Look again afterwards.
    pub fn take_turn<'a>(&'a self, recipe: &'a Recipe) -> Turn<'a> {
        let busy = self
            .freed
            .wait_while(lock(&self.busy), |busy| busy.contains(recipe));
        busy.unwrap_or_else(PoisonError::into_inner)
            .insert(recipe.clone());
        Turn {
            programs: self,
            recipe,
        }
    }
}

impl Turn<'_> {
    pub fn add(&self, program: Arc<Built>) {
        lock(&self.programs.programs)
            .entry(self.recipe.clone())
            .or_default()
            .push(program);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.programs.busy).remove(self.recipe);
        self.programs.freed.notify_all();
    }
}
