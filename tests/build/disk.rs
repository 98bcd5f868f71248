//! The builder and the on-disk cache, on the real driver.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use offload::build::Origin::{self, Hit, Miss};
use offload::cache::Counters;
use offload::opencl::Status;
use tempfile::TempDir;

use crate::fixture::Arg::Output;
use crate::fixture::{Fixture, cache, edit, files};

/// Gets `Original` as a new process would, and checks that it computes the right thing.
fn fetch(dir: &Path) -> Origin {
    let f = Fixture::cached("ahead/state.so", dir);
    let kernel = f.get("Original");
    assert_eq!(f.result(&kernel, &[Output]), 5);
    assert_eq!(
        f.compilations(),
        usize::from(kernel.program().cache == Miss)
    );
    kernel.program().cache
}

fn counters(dir: &Path) -> Counters {
    cache(dir).stats().unwrap().counters
}

#[test]
fn the_second_builder_loads_what_the_first_built() {
    let dir = TempDir::new().unwrap();
    assert_eq!([fetch(dir.path()), fetch(dir.path())], [Miss, Hit]);
    let stats = cache(dir.path()).stats().unwrap();
    assert_eq!(
        (stats.entries, stats.counters.hits, stats.misses),
        (1, 1, 1)
    );
}

#[test]
fn a_rebuilt_file_hits_for_every_kernel_that_did_not_change() {
    let dir = TempDir::new().unwrap();
    Fixture::cached("ahead/state.so", dir.path()).get_all([
        "Bump",
        "Read",
        "Original",
        "Neighbour",
    ]);

    let f = Fixture::cached("ahead/state-changed.so", dir.path());
    let kernels = f.get_all(["Bump", "Read", "Copy", "Neighbour"]);
    assert_eq!(
        kernels.each_ref().map(|kernel| kernel.program().cache),
        [Hit, Hit, Hit, Miss]
    );
    let mut job = f.job(&kernels);
    job.launch(&kernels[0], &[]);
    assert_eq!(job.launch(&kernels[1], &[Output])[..3], [8, 1, 13]);
    assert_eq!(job.launch(&kernels[2], &[Output])[0], 5);
    assert_eq!(job.launch(&kernels[3], &[Output])[0], 2);
}

#[test]
fn only_the_constants_that_a_kernel_reads_are_in_its_key() {
    let dir = TempDir::new().unwrap();
    let origin = |spec| {
        Fixture::cached("image.bin", dir.path())
            .try_get("Scale", spec)
            .unwrap()
            .program()
            .cache
    };
    let specs = ["", "scale=42", "pair=[1, 2]", "scale=80", "scale=80"];
    assert_eq!(specs.map(origin), [Miss, Hit, Hit, Miss, Hit]);
}

#[test]
fn a_damaged_file_is_rebuilt_and_counted() {
    let dir = TempDir::new().unwrap();
    fetch(dir.path());
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(40),
        |bytes| bytes[40] ^= 4,
    ];
    for suffix in [".program", ".kernel"] {
        for damage in damages {
            edit(&files(dir.path(), suffix)[0], damage);
            assert_eq!([fetch(dir.path()), fetch(dir.path())], [Miss, Hit]);
        }
    }
    assert_eq!(counters(dir.path()).damaged, 6);
    edit(&files(dir.path(), ".ledger")[0], damages[2]);
    assert_eq!(fetch(dir.path()), Hit);
}

#[test]
fn an_entry_that_the_driver_rejects_is_rebuilt_and_counted() {
    let dir = TempDir::new().unwrap();
    fetch(dir.path());
    let cache = cache(dir.path());
    let id = files(dir.path(), ".program")[0]
        .file_stem()
        .unwrap()
        .to_string_lossy()
        .into_owned();
    let mut program = cache.load(id.try_into().unwrap()).unwrap();
    program.binary = b"not a program".as_slice().into();
    cache.store(&program).unwrap();
    assert_eq!([fetch(dir.path()), fetch(dir.path())], [Miss, Hit]);
    assert_eq!(counters(dir.path()).rejected, 1);
}

#[test]
fn a_file_that_others_can_write_is_not_loaded() {
    let dir = TempDir::new().unwrap();
    fetch(dir.path());
    fs::set_permissions(
        &files(dir.path(), ".program")[0],
        Permissions::from_mode(0o666),
    )
    .unwrap();
    assert_eq!([fetch(dir.path()), fetch(dir.path())], [Miss, Hit]);
}

#[test]
fn a_folder_that_cannot_be_written_costs_only_the_caching() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let f = Fixture::cached("ahead/state.so", &file.path().join("cache"));
    assert_eq!(f.result(&f.get("Original"), &[Output]), 5);
    assert!(f.builder.warnings()[0].starts_with("not cached"));
}

#[test]
fn a_failure_is_never_stored() {
    let dir = TempDir::new().unwrap();
    for call in ["build_program", "create_kernel"] {
        let f = Fixture::cached("ahead/state.so", dir.path());
        f.driver.fail(call, 1, Status::BUILD_FAILURE);
        assert!(f.try_get("Original", "").is_err());
    }
    assert_eq!(fetch(dir.path()), Miss);
}

#[test]
fn builders_that_want_one_entry_cause_one_build() {
    let dir = TempDir::new().unwrap();
    let fixtures = [(); 4].map(|()| Fixture::cached("ahead/state.so", dir.path()));
    std::thread::scope(|scope| {
        for f in &fixtures {
            f.driver.delay("build_program", Duration::from_millis(50));
            scope.spawn(|| f.get("Original"));
        }
    });
    assert_eq!(fixtures.iter().map(Fixture::compilations).sum::<usize>(), 1);
}
