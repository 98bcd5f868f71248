//! `--sycl-cache`. That DPC++ itself hits these entries is checked by `bench/cache.py`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::fixture::{edit, files};
use crate::support::{Outcome, Sandbox};

/// The folder of an entry that has neither constants nor options.
const PLAIN: &str = "6142509188972423790/6142509188972423790";

fn build(sandbox: &Sandbox, flags: &str) -> Outcome {
    sandbox
        .run(&format!("build {flags} --sycl-cache dpcpp"))
        .exits(0)
}

fn one_entry() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    build(&sandbox, "images/image.bin --kernel OddDead");
    let entry = files(&sandbox.path("dpcpp"), ".bin").remove(0);
    (sandbox, entry)
}

fn stale(path: &Path) {
    File::create(path)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
}

#[test]
fn an_image_has_an_entry_without_constants_and_one_for_each_set_of_them() {
    let sandbox = Sandbox::new();
    let root = sandbox.path("dpcpp");
    build(&sandbox, "images/image.bin --kernel Scale --spec scale=80")
        .prints("SYCL_CACHE_PERSISTENT=1")
        .prints(&format!("SYCL_CACHE_DIR={}", root.display()));
    let entries = files(&root, "/0.bin");
    assert_eq!(
        (entries.len(), files(&root, &format!("{PLAIN}/0.bin")).len()),
        (3, 1)
    );
    let mut binaries: Vec<_> = entries
        .iter()
        .map(|entry| fs::read(entry).unwrap())
        .collect();
    binaries.sort();
    binaries.dedup();
    assert_eq!(binaries.len(), 2);
    assert_eq!(
        (
            files(&root, "_access_time.txt").len(),
            files(&root, "").len()
        ),
        (3, 9)
    );
    build(&sandbox, "images/image.bin --kernel Scale --spec scale=80").prints("0 built, 1 cached");
}

#[test]
fn linked_images_make_one_entry_whose_kernels_are_named() {
    let sandbox = Sandbox::new();
    build(&sandbox, "images/importer.bin");
    sandbox
        .run("cache list --sycl-cache dpcpp")
        .exits(0)
        .prints("Triple");
    assert_eq!(
        sandbox.run("cache stats --sycl-cache dpcpp --json").json()["entries"],
        1
    );
}

#[test]
fn building_replaces_a_damaged_entry_and_its_stale_lock() {
    let (sandbox, entry) = one_entry();
    edit(&entry, |bytes| bytes.truncate(100));
    stale(&entry.with_extension("lock"));
    build(&sandbox, "images/image.bin --kernel OddDead").prints("1 built");
    sandbox
        .run("cache verify --sycl-cache dpcpp")
        .exits(0)
        .prints("1 sound program");
}

#[test]
fn the_size_file_is_kept_where_there_is_one() {
    let (sandbox, entry) = one_entry();
    let total = |suffix| {
        files(&sandbox.path("dpcpp"), suffix)
            .iter()
            .map(|file| file.metadata().unwrap().len())
            .sum::<u64>()
    };
    let size_file = sandbox.write(
        "dpcpp/cache_size.txt",
        (total(".bin") + total(".src")).to_string(),
    );
    build(&sandbox, "images/importer.bin");
    assert_eq!(
        fs::read_to_string(&size_file).unwrap(),
        (total(".bin") + total(".src")).to_string()
    );
    sandbox
        .run("cache prune --sycl-cache dpcpp --max-size 0")
        .exits(0)
        .prints("removed 2 entries");
    assert!(fs::read_to_string(size_file).unwrap() == "0" && !entry.exists());
}

#[test]
fn damaged_entries_and_stale_locks_are_found_and_removed_without_leaving_a_gap() {
    let (sandbox, entry) = one_entry();
    let sound = fs::read(&entry).unwrap();
    for number in 1..3 {
        fs::copy(&entry, entry.with_file_name(format!("{number}.bin"))).unwrap();
        fs::copy(
            entry.with_extension("src"),
            entry.with_file_name(format!("{number}.src")),
        )
        .unwrap();
    }
    edit(&entry, |bytes| bytes.truncate(100));
    edit(&entry.with_file_name("1.bin"), |bytes| {
        bytes[16..].fill(b'x')
    });
    let locks = [
        entry.with_file_name("2.lock"),
        sandbox.path("dpcpp/cache_size.txt.lock"),
        sandbox.path("dpcpp_eviction_in_progress.lock"),
    ];
    locks.iter().for_each(|lock| stale(lock));
    let foreign = entry.with_file_name("notes.bin");
    stale(&foreign);

    let verify = || sandbox.run("cache verify --sycl-cache dpcpp");
    verify()
        .exits(1)
        .prints("0.bin: truncated")
        .prints("1.bin: does not load")
        .prints("5 faults");
    sandbox.run("cache prune --sycl-cache dpcpp").exits(0);
    verify().exits(0).prints("1 sound program");
    assert_eq!(fs::read(entry).unwrap(), sound);
    assert!(foreign.exists() && locks.iter().all(|lock| !lock.exists()));
}
