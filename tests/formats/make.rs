//! Writes the containers that no released tool does, and those that only wrap other files.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

pub fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in members {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (name, contents) in members {
        let name = format!("{name}/");
        writeln!(
            archive,
            "{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`",
            0,
            0,
            0,
            644,
            contents.len()
        )
        .unwrap();
        archive.extend(*contents);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

/// A clang offload bundle whose `count` entries all name `code`.
pub fn bundle(count: usize, code: &[u8]) -> Vec<u8> {
    let id = b"sycl-spir64-unknown-unknown";
    let start = 32 + count * (24 + id.len());
    let entry = [
        &words(&[start as u64, code.len() as u64, id.len() as u64])[..],
        id,
    ]
    .concat();
    [
        b"__CLANG_OFFLOAD_BUNDLE__",
        &words(&[count as u64])[..],
        &entry.repeat(count),
        code,
    ]
    .concat()
}

pub type Strings<'a> = &'a [(&'a str, &'a [u8])];

/// An OffloadBinary of version 2.
pub fn offload_binary(entries: &[(Strings, &[u8])]) -> Vec<u8> {
    let mut file = vec![0; 32 + 40 * entries.len()];
    for (index, (strings, image)) in entries.iter().enumerate() {
        let mut append = |bytes: &[u8]| {
            file.extend(bytes);
            (file.len() - bytes.len()) as u64
        };
        let mut table = Vec::new();
        for (key, value) in *strings {
            table.extend([
                append(format!("{key}\0").as_bytes()),
                append(value),
                value.len() as u64,
            ]);
        }
        let entry = [
            8 << 16,
            append(&words(&table)),
            strings.len() as u64,
            append(image),
            image.len() as u64,
        ];
        file[32 + 40 * index..][..40].copy_from_slice(&words(&entry));
    }
    let header = [0x2_ad10_ff10, file.len() as u64, 32, entries.len() as u64];
    file[..32].copy_from_slice(&words(&header));
    file
}

/// A file with no code whose kernels have these symbols.
pub fn kernels(symbols: &[&str]) -> Vec<u8> {
    let lines: String = symbols
        .iter()
        .map(|symbol| format!("{symbol}=1|1\n"))
        .collect();
    crate::exercise::syclbin(format!("[SYCL/kernel names]\n{lines}").as_bytes(), b"")
}

/// The text of a property that holds `payload`.
pub fn property_value(payload: &[u8]) -> String {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let stored = [&words(&[payload.len() as u64 * 8]), payload].concat();
    let bits: Vec<u8> = stored
        .iter()
        .flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1))
        .collect();
    let digit = |bits: &[u8]| {
        bits.iter()
            .rev()
            .fold(0, |digit, &bit| digit << 1 | usize::from(bit))
    };
    format!(
        "2|{}",
        String::from_iter(bits.chunks(6).map(|bits| char::from(ALPHABET[digit(bits)])))
    )
}

/// An ELF file as `sstrip` leaves it.
pub fn without_section_headers(mut elf: Vec<u8>) -> Vec<u8> {
    let headers = u64::from_le_bytes(elf[40..48].try_into().unwrap());
    elf.truncate(headers as usize);
    elf[40..48].fill(0);
    elf[60..64].fill(0);
    elf
}
