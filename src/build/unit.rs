//! An image that is ready to be built from: parsed, linked, and analysed kernel by kernel.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::globals::Global;
use super::{Result, lock};
use crate::cache::Key;
use crate::image::{Image, Properties, variable_name};
use crate::spirv::{self, Module, Usage};

#[derive(Debug)]
pub(super) struct Unit {
    pub image: Arc<Image>,
    /// The images whose code was linked in for its imports.
    pub linked: Vec<Arc<Image>>,
    /// With its imports linked. A native image has none.
    pub module: Option<Arc<Module>>,
    facts: Mutex<HashMap<Option<String>, Arc<Facts>>>,
}

/// What building one kernel depends on.
#[derive(Debug)]
pub(super) struct Facts {
    /// Of the code that it reaches, or of a whole native image.
    pub digest: Key,
    /// The `SpecId`s that it reaches, in an order that equal code shares.
    pub spec_ids: Vec<u32>,
    /// The device globals that it reaches, likewise.
    pub globals: Vec<Global>,
    /// Unknown in a native image.
    pub usage: Option<Usage>,
}

impl Unit {
    pub fn new(image: Arc<Image>, module: Option<Module>, linked: Vec<Arc<Image>>) -> Self {
        Self {
            image,
            linked,
            module: module.map(Arc::new),
            facts: Mutex::default(),
        }
    }

    pub fn properties(&self) -> Result<&Properties> {
        Ok(self.image.properties()?)
    }

    /// Asks something of the SPIR-V, and names the image in any error.
    pub fn spirv<T>(&self, ask: impl FnOnce(&Module) -> spirv::Result<T>) -> Result<T> {
        let native = spirv::Error::NotSpirv("it is native code");
        let answer = self.module.as_deref().ok_or(native).and_then(ask);
        Ok(answer.map_err(|error| self.image.spirv_error(error))?)
    }

    pub fn facts(&self, symbol: &str) -> Result<Arc<Facts>> {
        let memo = self.module.is_some().then(|| symbol.to_owned());
        if let Some(facts) = lock(&self.facts).get(&memo) {
            return Ok(facts.clone());
        }
        let facts = Arc::new(match self.module {
            Some(_) => self.spirv_facts(symbol)?,
            None => self.native_facts()?,
        });
        lock(&self.facts).insert(memo, facts.clone());
        Ok(facts)
    }

    fn spirv_facts(&self, symbol: &str) -> Result<Facts> {
        let identity = self.spirv(|module| module.identity(symbol))?;
        let usage = self.spirv(|module| module.usage(symbol))?;
        let mut globals = Vec::new();
        for name in identity.globals {
            let reached = usage
                .globals
                .iter()
                .find(|global| global.host_name.as_ref() == Some(&name));
            let variable = reached.map(|global| global.id);
            let mutable = reached.is_some_and(|global| global.mutable);
            globals.push(Global {
                behind_pointer: self.behind_pointer(&name)?,
                name,
                mutable,
                variable,
            });
        }
        Ok(Facts {
            digest: Key::of([&identity.digest.0[..], &self.namesake_ranks(&globals)?]),
            spec_ids: identity.spec_ids,
            globals,
            usage: Some(usage),
        })
    }

    fn native_facts(&self) -> Result<Facts> {
        let code = self.image.code()?;
        // Properties list every global of the program, and the code names only its own.
        let listed = self.properties()?.device_globals.iter();
        let own =
            listed.filter(|global| memchr::memmem::find(&code, global.key.as_bytes()).is_some());
        let globals = own.map(|global| Global {
            name: global.key.to_string(),
            mutable: true,
            behind_pointer: (!global.image_scope).then_some(global.size as usize),
            variable: None,
        });
        Ok(Facts {
            digest: Key::of([&code]),
            spec_ids: Vec::new(),
            globals: globals.collect(),
            usage: None,
        })
    }

    /// Which of the globals of its name each one is. A `static` one in a header exists once for each
    /// source file, and kernels that differ only in which they use must not become one.
    fn namesake_ranks(&self, globals: &[Global]) -> Result<Vec<u8>> {
        let listed = &self.properties()?.device_globals;
        let rank = |global: &Global| {
            let name = variable_name(&global.name);
            let before = listed.iter().take_while(|other| *other.key != *global.name);
            before
                .filter(|other| variable_name(&other.key) == name)
                .count()
        };
        Ok(globals
            .iter()
            .map(rank)
            .flat_map(usize::to_le_bytes)
            .collect())
    }

    /// The size of a global's value, if the variable only points to it.
    fn behind_pointer(&self, name: &str) -> Result<Option<usize>> {
        for image in [&self.image].into_iter().chain(&self.linked) {
            let listed = &image.properties()?.device_globals;
            if let Some(global) = listed.iter().find(|global| *global.key == *name) {
                return Ok((!global.image_scope).then_some(global.size as usize));
            }
        }
        Ok(None)
    }
}
