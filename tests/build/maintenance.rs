//! The cache's size limit, its privacy, and `offload cache`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, SystemTime};

use offload::cache::{Cache, Contents, Error, Key, StoredKernel, StoredProgram};

use crate::fixture::{cache, edit, files};
use crate::support::{Outcome, Sandbox};

const BINARY_BYTES: usize = 10_000;

fn key(number: u32) -> Key {
    Key::of([number.to_le_bytes()])
}

fn program(number: u32) -> StoredProgram {
    let kernel = StoredKernel {
        key: key(number),
        symbol: format!("kernel{number}"),
        launch: ().into(),
    };
    StoredProgram {
        contents: Contents {
            device: "Device".into(),
            route: "spirv".into(),
            build_ms: 1.0,
            kernels: vec![kernel],
        },
        binary: vec![number as u8; BINARY_BYTES].into(),
    }
}

fn load(cache: &Cache, number: u32) -> Option<StoredProgram> {
    cache.locate(key(number)).and_then(|id| cache.load(id)).ok()
}

fn filled(numbers: std::ops::Range<u32>) -> Sandbox {
    let sandbox = Sandbox::new();
    numbers.for_each(|number| {
        cache(&sandbox.path("cache"))
            .store(&program(number))
            .unwrap()
    });
    sandbox
}

fn entries(sandbox: &Sandbox) -> serde_json::Value {
    sandbox.run("cache stats --json").exits(0).json()["entries"].clone()
}

#[test]
fn the_least_recently_used_are_evicted() {
    let sandbox = Sandbox::new();
    let max_bytes = 5 * BINARY_BYTES as u64;
    let cache = Cache::open(sandbox.path("cache"), max_bytes).unwrap();
    for number in 0..20 {
        cache.store(&program(number)).unwrap();
        assert!(load(&cache, 0).is_some());
        let sizes = files(cache.dir(), "")
            .into_iter()
            .map(|file| file.metadata().unwrap().len());
        assert!(sizes.sum::<u64>() <= max_bytes);
    }
    let kept: Vec<_> = (0..20)
        .filter(|&number| load(&cache, number).is_some())
        .collect();
    assert_eq!(kept, [0, 17, 18, 19]);
    assert_eq!(cache.stats().unwrap().counters.evicted, 16);
    let tiny = Cache::open(cache.dir(), 100).unwrap();
    assert!(matches!(
        tiny.store(&program(20)),
        Err(Error::TooLarge { .. })
    ));
}

#[test]
fn readers_see_whole_entries_while_others_store_evict_and_clear() {
    let sandbox = Sandbox::new();
    let cache = &Cache::open(sandbox.path("cache"), 5 * BINARY_BYTES as u64).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| (0..20).for_each(|_| drop(cache.clear().unwrap())));
        for seed in 0..4 {
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                for _ in 0..100 {
                    let number = random.u32(..8);
                    match cache.locate(key(number)).and_then(|id| cache.load(id)) {
                        Ok(found) => assert_eq!(found, program(number)),
                        Err(miss) => {
                            assert_eq!(miss, offload::cache::Miss::Absent);
                            cache.store(&program(number)).unwrap();
                        }
                    }
                }
            });
        }
    });
}

#[test]
fn the_cache_is_private_and_a_shared_folder_is_refused() {
    let sandbox = filled(0..1);
    for file in walkdir::WalkDir::new(sandbox.path("cache")) {
        assert_eq!(
            fs::metadata(file.unwrap().path())
                .unwrap()
                .permissions()
                .mode()
                & 0o077,
            0
        );
    }
    fs::set_permissions(sandbox.path("cache"), Permissions::from_mode(0o777)).unwrap();
    sandbox
        .run("cache list")
        .exits(2)
        .complains("other users can write");
    sandbox
        .run("build images/image.bin")
        .exits(2)
        .complains("chmod go-w");
}

#[test]
fn clear_and_prune_delete_only_what_we_wrote() {
    for command in ["cache clear", "cache prune --max-size 0"] {
        let sandbox = filled(0..2);
        let ours = files(&sandbox.path("cache"), ".program").remove(0);
        fs::create_dir(sandbox.path("elsewhere")).unwrap();
        symlink(sandbox.path("elsewhere"), sandbox.path("cache/00")).unwrap();
        let lookalike = format!("elsewhere/{}.program", "0".repeat(32));
        let foreign = [
            sandbox.path("cache/notes.txt"),
            ours.with_file_name("my.program"),
            sandbox.path(&lookalike),
        ];
        foreign
            .iter()
            .for_each(|path| fs::write(path, "mine").unwrap());

        sandbox.run(command).exits(0).prints("removed 2 entries");
        assert!(!ours.exists() && foreign.iter().all(|path| path.exists()));
    }
}

#[test]
fn looking_at_a_cache_that_is_not_there_makes_nothing() {
    let sandbox = Sandbox::new();
    for action in ["stats", "list", "verify", "prune", "clear"] {
        sandbox.run(&format!("cache {action}")).exits(0);
    }
    assert!(!sandbox.path("cache").exists());
}

#[test]
fn verify_names_damage_and_prune_removes_it() {
    let sandbox = filled(0..3);
    let damaged = files(&sandbox.path("cache"), ".program").remove(0);
    edit(&damaged, |bytes| bytes[5000] ^= 1);
    sandbox
        .run("cache verify")
        .exits(1)
        .prints(damaged.to_str().unwrap());
    sandbox.run("cache prune").exits(0).prints("1 faulty file");
    sandbox
        .run("cache verify")
        .exits(0)
        .prints("2 sound programs");
    assert_eq!(files(&sandbox.path("cache"), ".kernel").len(), 2);
}

#[test]
fn prune_goes_by_age_and_by_size() {
    let sandbox = filled(0..4);
    let old = files(
        &sandbox.path("cache"),
        &format!("{}.program", program(3).id()),
    )
    .remove(0);
    File::open(old)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_hours(49))
        .unwrap();
    sandbox
        .run("cache prune --older-than 2d")
        .exits(0)
        .prints("removed 1 entry");
    sandbox
        .run("cache prune --max-size 15KB")
        .exits(0)
        .prints("removed 2 entries");
    let listed = sandbox.run("cache list --json").exits(0).json();
    assert_eq!(
        listed["entries"][0]["kernels"],
        serde_json::json!(["kernel2"])
    );
}

#[test]
fn importing_merges_and_checks_each_entry() {
    let (from, into) = (filled(0..3), filled(2..4));
    let archive = into.path("entries.tar.zst");
    from.run_args(["cache", "export", archive.to_str().unwrap()])
        .exits(0)
        .prints("3 entries");
    let tar = zstd::decode_all(File::open(&archive).unwrap()).unwrap();

    let mut flipped = tar.clone();
    flipped[5000] ^= 1;
    into.write("flipped", zstd::encode_all(&flipped[..], 0).unwrap());
    into.run("cache import flipped")
        .exits(2)
        .complains("damaged")
        .prints("imported 1 entry");
    into.run("cache import entries.tar.zst")
        .exits(0)
        .prints("imported 1 entry");
    assert_eq!(entries(&into), 4);
    assert_eq!(load(&cache(&into.path("cache")), 0), Some(program(0)));

    edit(&archive, |bytes| bytes.truncate(bytes.len() - 2));
    into.run("cache import entries.tar.zst")
        .exits(2)
        .complains("cannot read the cache archive");
    into.run("cache import images/image.bin")
        .exits(2)
        .complains("cannot read the cache archive");
}

#[test]
fn the_size_limit_comes_from_the_environment() {
    let sandbox = Sandbox::new();
    let stats = |size| {
        Outcome::of(
            sandbox
                .command()
                .env("OFFLOAD_CACHE_MAX_SIZE", size)
                .args(["cache", "stats", "--json"]),
        )
    };
    assert_eq!(stats("").json()["max_bytes"], 5u64 << 30);
    assert_eq!(stats("2MiB").json()["max_bytes"], 2 << 20);
    stats("lots").exits(2).complains("OFFLOAD_CACHE_MAX_SIZE");
}
