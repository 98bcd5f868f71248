//! A launch's work-items and groups.

use std::fmt;

use smallvec::{SmallVec, smallvec};

use crate::job::format::Launch;
use crate::job::{Error, OneOrMany};
use crate::opencl::{DeviceInfo, DeviceKind, KernelLimits, NdRange};

/// The most work-items in a group of our choosing on a GPU. Larger groups fill it less evenly.
const GPU_GROUP: usize = 256;
/// A range this long is worth a second launch to give most of it full groups.
const WORTH_SPLITTING: usize = 1 << 14;

/// A launch's range, and how the job spelt it.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub range: NdRange,
    sycl_order: bool,
}

/// What a kernel asks of its groups.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// In OpenCL's order.
    pub required_group: Option<[usize; 3]>,
    pub depends_on_group_size: bool,
    /// Whether all that it knows of the launch is its own global id.
    pub splittable: bool,
}

impl Geometry {
    pub fn new(launch: &Launch) -> Result<Self, Error> {
        let sycl_order = launch.global.is_none() && launch.local.is_none();
        if !sycl_order && (launch.range.is_some() || launch.group.is_some()) {
            return Err("give `range` and `group` (SYCL's order) or `global` and `local` (OpenCL's), not some of each".into());
        }
        let (items, group) = if sycl_order {
            (&launch.range, &launch.group)
        } else {
            (&launch.global, &launch.local)
        };
        let mut geometry = Self {
            range: NdRange::linear(1),
            sycl_order,
        };
        let [items_key, group_key] = geometry.keys();
        let Some(items) = items else {
            if group.is_some() || launch.offset.is_some() {
                return Err(format!("`{group_key}` and `offset` need a `{items_key}`").into());
            }
            geometry.range.local = Some([1; 3]);
            return Ok(geometry);
        };
        if !(1..=3).contains(&items.len()) {
            return Err(format!(
                "`{items_key}` has {} dimensions, and a launch has 1 to 3",
                items.len()
            )
            .into());
        }
        let sides = |key: &str, given: &OneOrMany<usize>, rest: usize| {
            if given.len() != items.len() {
                return Err(format!(
                    "`{key}` has {} dimensions, but `{items_key}` has {}",
                    given.len(),
                    items.len()
                ));
            }
            let mut sides = [rest; 3];
            sides[..given.len()].copy_from_slice(given);
            if sycl_order {
                sides[..given.len()].reverse();
            }
            Ok(sides)
        };
        geometry.range = NdRange {
            dimensions: items.len(),
            global: sides(items_key, items, 1)?,
            local: group
                .as_ref()
                .map(|group| sides(group_key, group, 1))
                .transpose()?,
            offset: launch
                .offset
                .as_ref()
                .map_or(Ok([0; 3]), |offset| sides("offset", offset, 0))?,
        };
        geometry.checked()
    }

    fn keys(self) -> [&'static str; 2] {
        if self.sycl_order {
            ["range", "group"]
        } else {
            ["global", "local"]
        }
    }

    /// Sides in the job's own order, as `8x32`.
    fn show(self, sides: [usize; 3]) -> impl fmt::Display {
        let used = sides
            .iter()
            .rposition(|side| *side != 1)
            .map_or(0, |last| last + 1);
        let mut shown: Vec<_> = sides[..used.max(self.range.dimensions)]
            .iter()
            .map(usize::to_string)
            .collect();
        if self.sycl_order {
            shown.reverse();
        }
        shown.join("x")
    }

    fn checked(self) -> Result<Self, Error> {
        let NdRange {
            global,
            local,
            offset,
            ..
        } = self.range;
        let mut ends = global
            .iter()
            .zip(offset)
            .map(|(side, offset)| side.checked_add(offset));
        if ends
            .try_fold(1usize, |items, end| items.checked_mul(end?))
            .is_none()
        {
            return Err(format!(
                "the range {} has too many work-items to count",
                self.show(global)
            )
            .into());
        }
        match local {
            Some(local) if (0..3).any(|side| local[side] == 0 || global[side] % local[side] != 0) => Err(format!(
                "the group size {} does not divide the range {}\nhelp: make each side of the range a multiple of the group's",
                self.show(local), self.show(global)).into()),
            _ => Ok(self),
        }
    }

    /// Takes the group size that the kernel requires, and insists on one where it matters.
    pub fn for_kernel(mut self, name: &str, shape: Shape) -> Result<Self, Error> {
        let [items_key, group_key] = self.keys();
        match (shape.required_group, self.range.local) {
            (Some(required), given) if given.is_none_or(|given| given == required) => {
                self.range.local = Some(required);
                self.checked().map_err(|error| format!("kernel `{name}` requires its own group size: {error}").into())
            }
            (Some(required), _) => Err(format!(
                "kernel `{name}` requires groups of {}\nhelp: give a `{items_key}` that is a multiple of that, and no other `{group_key}`",
                self.show(required)).into()),
            (None, None) if shape.depends_on_group_size && self.sycl_order => Err(format!(
                "the result of kernel `{name}` can depend on the group size, as it uses group ids, barriers or local memory\n\
                 help: give `group` (--group), as the program's `nd_range` does").into()),
            (None, _) => Ok(self),
        }
    }

    /// The launches that cover the range on `device`: one, or two if its length is awkward.
    pub fn on_device(
        self,
        name: &str,
        shape: Shape,
        limits: &KernelLimits,
        device: &DeviceInfo,
    ) -> Result<SmallVec<[NdRange; 2]>, Error> {
        let range = self.range;
        if let Some(local) = range.local {
            let items = local
                .iter()
                .try_fold(1usize, |items, side| items.checked_mul(*side));
            let too_wide = local
                .iter()
                .zip(device.max_group_sides)
                .any(|(side, most)| *side > most);
            if too_wide || items.is_none_or(|items| items > limits.max_group_size) {
                return Err(Error::device(format!(
                    "groups of {} are too large: {} runs kernel `{name}` in groups of at most {} work-items, and at most {}",
                    self.show(local),
                    device.name,
                    limits.max_group_size,
                    self.show(device.max_group_sides)
                )));
            }
        }
        // CPU drivers know best how to cut a range into vectors and threads.
        if range.local.is_some() || device.kind != DeviceKind::Gpu || range.global.contains(&0) {
            return Ok(smallvec![range]);
        }
        Ok(grouped_for_gpu(range, shape.splittable, limits, device))
    }
}

fn grouped_for_gpu(
    range: NdRange,
    splittable: bool,
    limits: &KernelLimits,
    device: &DeviceInfo,
) -> SmallVec<[NdRange; 2]> {
    let multiple = limits.group_multiple.max(1);
    let items: usize = range.global.iter().product();
    // A short range takes smaller groups, so that it still reaches every compute unit.
    let share = (items / device.compute_units.max(1))
        .next_power_of_two()
        .max(multiple);
    let most = share.min(GPU_GROUP).min(limits.max_group_size).max(1);
    let grouped = |range: NdRange| {
        let mut room = most;
        let local = std::array::from_fn(|side| {
            let divisors = (1..=room.min(device.max_group_sides[side]))
                .filter(|size| range.global[side].is_multiple_of(*size));
            let size = divisors
                .max_by_key(|size| (side == 0 && size % multiple == 0, *size))
                .unwrap_or(1);
            room /= size;
            size
        });
        NdRange {
            local: Some(local),
            ..range
        }
    };
    let whole = grouped(range);
    let size: usize = whole.local.unwrap_or_default().iter().product();
    let (bulk, rest) = (range.global[0] / most * most, range.global[0] % most);
    if !splittable || items < WORTH_SPLITTING || 2 * size >= most || bulk == 0 {
        return smallvec![whole];
    }
    let [mut first, mut second] = [range; 2];
    (first.global[0], second.global[0]) = (bulk, rest);
    second.offset[0] += bulk;
    smallvec![grouped(first), grouped(second)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_gpu(global: [usize; 3], splittable: bool) -> Vec<([usize; 3], [usize; 3], usize)> {
        let device = DeviceInfo {
            compute_units: 132,
            max_group_sides: [1024, 1024, 64],
            ..DeviceInfo::default()
        };
        let limits = KernelLimits {
            parameters: 0,
            max_group_size: 1024,
            group_multiple: 32,
            required_group: None,
            local_memory: 0,
        };
        let range = NdRange {
            dimensions: 3,
            global,
            ..NdRange::linear(1)
        };
        let launches = grouped_for_gpu(range, splittable, &limits, &device);
        launches
            .iter()
            .map(|part| (part.global, part.local.unwrap(), part.offset[0]))
            .collect()
    }

    #[test]
    fn a_gpu_gets_full_groups_of_whole_warps() {
        assert_eq!(
            on_gpu([1 << 20, 1, 1], true),
            [([1 << 20, 1, 1], [256, 1, 1], 0)]
        );
        assert_eq!(
            on_gpu([96, 1000, 1], true),
            [([96, 1000, 1], [96, 2, 1], 0)]
        );
        assert_eq!(on_gpu([1024, 1, 1], true), [([1024, 1, 1], [32, 1, 1], 0)]);
    }

    #[test]
    fn a_prime_range_is_split_only_if_the_kernel_cannot_tell() {
        assert_eq!(
            on_gpu([1_000_003, 1, 1], false),
            [([1_000_003, 1, 1], [1, 1, 1], 0)]
        );
        assert_eq!(
            on_gpu([1_000_003, 1, 1], true),
            [
                ([999_936, 1, 1], [256, 1, 1], 0),
                ([67, 1, 1], [67, 1, 1], 999_936)
            ]
        );
    }
}
