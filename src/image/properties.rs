//! The properties that building and launching need, by their meaning.

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::{Property, PropertySet, Requirements, SpecConstant, Str, Value, spec};
use crate::container::property::{EXPORTED_SYMBOLS, in_set};
use crate::host::{ParseError, Problem, Result};

pub(super) const KERNEL_PARAM_OPT: &str = "SYCL/kernel param opt";
pub(super) const ASSERT_USED: &str = "SYCL/assert used";
pub(super) const IMPLICIT_LOCAL_ARG: &str = "SYCL/implicit local arg";
pub(crate) const DEVICE_REQUIREMENTS: &str = "SYCL/device requirements";
pub(super) const DEVICE_GLOBALS: &str = "SYCL/device globals";
pub(super) const IMPORTED_SYMBOLS: &str = "SYCL/imported symbols";
pub(super) const MISC: &str = "SYCL/misc properties";
pub(super) const DEVICELIB_MASK: &str = "SYCL/devicelib req mask";
pub(super) const DEVICELIB_METADATA: &str = "SYCL/devicelib metadata";

/// What the compiler recorded about an image. An image without property sets has the default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Properties {
    /// By kernel. A kernel without a mask keeps all its parameters.
    pub masks: FxHashMap<Str, Mask>,
    /// In the order of [`Self::spec_defaults`].
    pub spec_constants: Vec<SpecConstant>,
    /// Every constant's default, back to back: what a native image's `kernel_handler` points to.
    pub spec_defaults: Bytes,
    /// Whether the compiler replaced the constants with their defaults.
    pub spec_constants_baked: bool,
    /// What a device must offer.
    pub requirements: Requirements,
    /// The program's `device_global` variables, even those that this image does not use.
    pub device_globals: Vec<DeviceGlobal>,
    /// Symbols that another image must supply.
    pub imports: Vec<Str>,
    /// Symbols that it supplies to other images.
    pub exports: Vec<Str>,
    /// The kernels that use `assert`.
    pub asserting: Vec<Str>,
    /// By kernel, the index of its scratch-memory parameter after elimination.
    pub implicit_local_arg: FxHashMap<Str, u32>,
    /// The `-O` level.
    pub opt_level: Option<u32>,
    /// Whether it is explicit SIMD code for Intel GPUs.
    pub esimd: bool,
    /// The size of register file that it asks of an Intel GPU. 0 is automatic.
    pub grf_size: Option<u32>,
    /// The older form of [`Self::grf_size`]: 0 is automatic and 2 is large.
    pub register_alloc_mode: Option<u32>,
    /// The sanitizer that it was built with.
    pub sanitizer: Option<Str>,
    /// A bit for each device library that must be linked when it is built.
    pub devicelib_mask: u32,
    /// Set in a `bfloat16` library image: 0 for the fallback, 1 for the native one.
    pub bfloat16_library: Option<u32>,
}

/// A `device_global` variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceGlobal {
    /// The name that the host reaches it by.
    pub key: Str,
    /// The size of its value.
    pub size: u32,
    /// Whether the variable holds the value itself, and not a pointer to it.
    pub image_scope: bool,
}

/// Which of a kernel's parameters the compiler eliminated.
#[derive(Clone, Debug)]
pub struct Mask {
    len: usize,
    bits: Bytes,
}

impl Mask {
    pub(super) fn decode(property: &Property) -> Result<Self> {
        match &property.value {
            Value::Bits { len, bytes } => Ok(Self {
                len: *len as usize,
                bits: bytes.clone(),
            }),
            Value::Number(_) => Err(property.error("it is a number, not a mask")),
        }
    }

    /// The number of parameters before elimination.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the kernel never had a parameter.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether the parameter at `index`, from 0, is gone.
    pub fn is_eliminated(&self, index: usize) -> bool {
        index < self.len && self.bits[index / 8] >> (index % 8) & 1 == 1
    }

    /// The indices of the parameters that are gone.
    pub fn eliminated(&self) -> impl Iterator<Item = usize> {
        (0..self.len).filter(|&index| self.is_eliminated(index))
    }

    /// The number of parameters that the code still has.
    pub fn live_count(&self) -> usize {
        self.len - self.eliminated().count()
    }
}

impl PartialEq for Mask {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.eliminated().eq(other.eliminated())
    }
}

impl Eq for Mask {}

impl Properties {
    /// The mask of the kernel with this symbol.
    pub fn mask(&self, symbol: &str) -> Option<&Mask> {
        self.masks.get(symbol)
    }

    pub(super) fn decode(sets: &[PropertySet]) -> Result<Self> {
        let keys = |set| in_set(sets, set).map(|it| it.key.clone()).collect();
        let find = |set, key: &str| in_set(sets, set).find(|it| it.key == *key);
        let number = |set, key| find(set, key).map(Property::number).transpose();
        let masks =
            in_set(sets, KERNEL_PARAM_OPT).map(|it| Ok((it.key.clone(), Mask::decode(it)?)));
        let local_args =
            in_set(sets, IMPLICIT_LOCAL_ARG).map(|it| Ok((it.key.clone(), it.number()?)));
        let (spec_constants, spec_defaults) = spec::decode(sets)?;
        Ok(Self {
            masks: masks.collect::<Result<_>>()?,
            spec_constants,
            spec_defaults,
            spec_constants_baked: number(MISC, "specConstsReplacedWithDefault")?
                .is_some_and(|it| it != 0),
            requirements: Requirements::decode(in_set(sets, DEVICE_REQUIREMENTS))?,
            device_globals: in_set(sets, DEVICE_GLOBALS)
                .map(DeviceGlobal::decode)
                .collect::<Result<_>>()?,
            imports: keys(IMPORTED_SYMBOLS),
            exports: keys(EXPORTED_SYMBOLS),
            asserting: keys(ASSERT_USED),
            implicit_local_arg: local_args.collect::<Result<_>>()?,
            opt_level: number(MISC, "optLevel")?,
            esimd: number(MISC, "isEsimdImage")?.is_some_and(|it| it != 0),
            grf_size: number(MISC, "sycl-grf-size")?,
            register_alloc_mode: number(MISC, "sycl-register-alloc-mode")?,
            sanitizer: find(MISC, "sanUsed").and_then(|it| it.value.text()),
            devicelib_mask: number(DEVICELIB_MASK, "DeviceLibReqMask")?.unwrap_or(0),
            bfloat16_library: number(DEVICELIB_METADATA, "bfloat16")?,
        })
    }
}

impl DeviceGlobal {
    pub(super) fn decode(property: &Property) -> Result<Self> {
        let [size, image_scope, ..] = property.words()?[..] else {
            return Err(property.error("it is not a size and a scope"));
        };
        Ok(Self {
            key: property.key.clone(),
            size,
            image_scope: image_scope != 0,
        })
    }
}

impl Property {
    pub(super) fn error(&self, problem: &str) -> ParseError {
        ParseError {
            what: "a property",
            offset: self.offset,
            problem: Problem::from(format!("`{}`: {problem}", crate::text::escape(&self.key))),
        }
    }

    /// The value as one number. Some keys have been stored both ways.
    pub(super) fn number(&self) -> Result<u32> {
        match self.words()?[..] {
            [number] => Ok(number),
            _ => Err(self.error("it is not one number")),
        }
    }

    pub(super) fn words(&self) -> Result<Vec<u32>> {
        match &self.value {
            Value::Number(number) => Ok(vec![*number]),
            Value::Bits { .. } => self.array(u32::from_le_bytes),
        }
    }

    pub(super) fn array<T, const N: usize>(&self, element: fn([u8; N]) -> T) -> Result<Vec<T>> {
        match self.value.bytes().map(|bytes| bytes.as_chunks::<N>()) {
            Some((elements, [])) => Ok(elements.iter().copied().map(element).collect()),
            _ => Err(self.error(&format!("it is not a list of {N}-byte elements"))),
        }
    }
}
