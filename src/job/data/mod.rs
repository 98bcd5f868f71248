//! Typed data on the host: elements, arrays, `.npy` files and comparisons.

mod array;
mod compare;
mod element;
mod npy;

pub use array::Array;
pub use compare::{Tolerance, compare, first_difference};
pub use element::{Element, ElementType};
pub use npy::{read_npy, save};
