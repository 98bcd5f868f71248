//! Reading files: containers, properties, kernel names, and `inspect`, `extract` and `size`.

#[path = "../support/mod.rs"]
mod support;

mod containers;
mod damage;
mod exercise;
mod extract;
mod inspect;
mod limits;
mod make;
mod names;
mod properties;
mod size;

use offload::image::Binary;

fn bytes(sample: &str) -> Vec<u8> {
    std::fs::read(support::sample(sample)).unwrap()
}

#[track_caller]
fn open(sample: &str) -> Binary {
    Binary::open(support::sample(sample))
        .unwrap()
        .intact()
        .unwrap()
}

#[track_caller]
fn read(bytes: impl Into<Vec<u8>>) -> Binary {
    Binary::from_bytes("input", bytes.into())
        .unwrap()
        .intact()
        .unwrap()
}

/// Everything that is wrong with a file, one message a line.
fn errors(bytes: impl Into<Vec<u8>>) -> String {
    let errors = match Binary::from_bytes("input", bytes.into()) {
        Err(error) => vec![error],
        Ok(binary) => {
            let late = binary
                .images()
                .iter()
                .filter_map(|image| image.verify().err());
            binary.errors().iter().cloned().chain(late).collect()
        }
    };
    errors.iter().map(|error| format!("{error}\n")).collect()
}

fn position(haystack: &[u8], needle: &[u8]) -> usize {
    memchr::memmem::find(haystack, needle).unwrap()
}
