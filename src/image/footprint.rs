//! Shares an image's bytes out among its kernels.

use rustc_hash::FxHashMap;

use super::{Error, Image};
use crate::spirv::{self, Digest, Id, Module};

/// Where one image's bytes go.
#[derive(Clone, Debug)]
pub struct Footprint {
    /// A hash of the image's code.
    pub digest: Digest,
    /// One for each of [`Image::kernels`]. Their sizes add up to the image's.
    pub shares: Vec<Share>,
}

/// One kernel's part of an image.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// Its bytes. A function that several kernels reach is split among them, and types, names and
    /// the like go in proportion. Code that is not SPIR-V is split evenly.
    pub size: u64,
    /// The kernel's identity, if it is in SPIR-V.
    pub digest: Option<Digest>,
}

impl Footprint {
    /// Reads all of the image.
    pub fn of(image: &Image) -> Result<Self, Error> {
        let (code, mut shares) = match image.verify()? {
            Some(module) => (
                module.bytes().clone(),
                weights(image, &module).map_err(|it| image.spirv_error(it))?,
            ),
            None => (
                image.code()?,
                vec![
                    Share {
                        size: 1,
                        digest: None
                    };
                    image.kernels().len()
                ],
            ),
        };
        // Rounding the running total, and not each share, keeps the sum exact.
        let total: u128 = shares.iter().map(|share| u128::from(share.size)).sum();
        let (mut weight, mut given) = (0, 0);
        for share in &mut shares {
            weight += u128::from(share.size);
            let end = (weight * u128::from(image.size()) / total) as u64;
            share.size = end - std::mem::replace(&mut given, end);
        }
        Ok(Self {
            digest: Digest(blake3::hash(&code).into()),
            shares,
        })
    }
}

/// Shares whose sizes are right only in proportion, and never 0.
fn weights(image: &Image, module: &Module) -> spirv::Result<Vec<Share>> {
    let mut users: FxHashMap<Id, u64> = FxHashMap::default();
    for kernel in image.kernels() {
        for function in module.reached_functions(kernel)? {
            *users.entry(function).or_default() += 1;
        }
    }
    let share = |kernel: &str| {
        let identity = module.identity(kernel)?;
        let mut size = identity.size;
        for function in module.reached_functions(kernel)? {
            let bytes = (module.function(function)?.range().len() * size_of::<u32>()) as u64;
            size = size.saturating_sub(bytes - bytes / users[&function]);
        }
        Ok(Share {
            size: size.max(1),
            digest: Some(identity.digest),
        })
    };
    image.kernels().iter().map(|kernel| share(kernel)).collect()
}
