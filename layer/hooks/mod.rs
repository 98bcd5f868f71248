//! The calls that the layer intercepts, and how it gets in their way.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::protocol::Handle;

/// How many functions of one name a hook can stand for: the loader's, and those of several drivers.
const SLOTS: usize = 4;

pub struct Hook {
    name: &'static str,
    /// Its position in `cl_icd_dispatch`. Extensions have none.
    index: Option<usize>,
    /// The function behind each wrapper, or 0.
    originals: &'static [AtomicUsize; SLOTS],
    wrappers: fn() -> [usize; SLOTS],
}

/// Declares a module's `HOOKS`. In each body, the first name calls the original with the same
/// arguments, and the second is the original itself.
macro_rules! hooks {
    ($original:ident, $function:ident; $(
        $(#[at($index:literal)])? fn $name:ident($($parameter:ident: $type:ty),* $(,)?) -> $result:ty $body:block
    )*) => {
        pub static HOOKS: &[super::Hook] = &[$({
            use std::sync::atomic::{AtomicUsize, Ordering};
            static ORIGINALS: [AtomicUsize; super::SLOTS] = [const { AtomicUsize::new(0) }; super::SLOTS];

            extern "C" fn wrapper<const SLOT: usize>($($parameter: $type),*) -> $result {
                let address = ORIGINALS[SLOT].load(Ordering::Acquire);
                // SAFETY: a wrapper is given out only once its slot holds the function of its name.
                let $function = unsafe { std::mem::transmute::<usize, extern "C" fn($($type),*) -> $result>(address) };
                #[allow(unused_variables, reason = "a body uses one of the two")]
                let $original = || $function($($parameter),*);
                $body
            }

            super::Hook {
                name: stringify!($name),
                index: [$(Some($index),)? None][0],
                originals: &ORIGINALS,
                wrappers: || [wrapper::<0>, wrapper::<1>, wrapper::<2>, wrapper::<3>].map(|wrapper| wrapper as usize),
            }
        }),*];
    };
}

mod commands;
mod limits;
mod memory;
mod programs;

mod lookup {
    use super::{Handle, c_char, text, wrap_extension};

    hooks! {
        original, function;

        #[at(107)]
        fn clGetExtensionFunctionAddressForPlatform(platform: Handle, name: *const c_char) -> usize {
            wrap_extension(&text(name), original())
        }
    }
}

fn all() -> impl Iterator<Item = &'static Hook> {
    [
        commands::HOOKS,
        limits::HOOKS,
        lookup::HOOKS,
        memory::HOOKS,
        programs::HOOKS,
    ]
    .into_iter()
    .flatten()
}

/// The dispatch table `below` with our hooks in it.
pub fn install(below: &[usize]) -> Vec<usize> {
    let mut table = below.to_vec();
    for hook in all() {
        if let Some(entry) = hook.index.and_then(|index| table.get_mut(index)) {
            *entry = hook.wrap(*entry);
        }
    }
    table
}

fn wrap_extension(name: &str, original: usize) -> usize {
    all()
        .find(|hook| hook.name == name)
        .map_or(original, |hook| hook.wrap(original))
}

impl Hook {
    /// The function to give out in place of `original`.
    fn wrap(&self, original: usize) -> usize {
        if original == 0 {
            return 0;
        }
        let claim = |slot: &AtomicUsize| {
            let held = slot.compare_exchange(0, original, Ordering::AcqRel, Ordering::Acquire);
            held.is_ok() || held == Err(original)
        };
        let slot = self.originals.iter().position(claim);
        slot.map_or(original, |slot| (self.wrappers)()[slot])
    }
}

/// An array that the program passed to the call in progress. Null is empty.
fn array<'call, T>(first: *const T, count: usize) -> &'call [T] {
    if first.is_null() {
        return &[];
    }
    // SAFETY: OpenCL requires the array to have this length for as long as the call lasts.
    unsafe { std::slice::from_raw_parts(first, count) }
}

/// A string that the program passed to the call in progress. Null is empty.
fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: OpenCL requires it to end in a NUL.
    unsafe { CStr::from_ptr(string) }
        .to_string_lossy()
        .into_owned()
}
