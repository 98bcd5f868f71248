//! Small files that ask for a great deal are refused at once, even with little memory.

use std::os::unix::process::CommandExt;

use offload::limits::{MAX_CONTAINER_DEPTH, MAX_IMAGE_BYTES, MAX_IMAGES};

use crate::support::{Outcome, Sandbox};
use crate::{bytes, errors, exercise, make, position, read};

/// `inspect` with 1 GiB of address space.
fn inspect_capped(file: &[u8]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("input", file);
    let cap = libc::rlimit {
        rlim_cur: 1 << 30,
        rlim_max: 1 << 30,
    };
    let mut command = sandbox.command();
    // SAFETY: `setrlimit` is safe to call between `fork` and `exec`, and `cap` outlives the call.
    unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_AS, &cap))) };
    Outcome::of(command.args(["inspect", "input"]))
}

#[test]
fn a_size_past_the_limit_is_refused_before_decompressing() {
    let huge = make::words(&[MAX_IMAGE_BYTES + 1]);
    let mut bundle = bytes("formats/store-3.ccob");
    bundle[16..24].copy_from_slice(&huge);
    let frame = [b"\x28\xb5\x2f\xfd\xe0", &huge[..], &[1, 0, 0]].concat();
    for file in [bundle, exercise::syclbin(b"", &frame)] {
        inspect_capped(&file)
            .exits(2)
            .complains("past the limit of 536870912 bytes");
    }
}

#[test]
fn zip_members_past_the_limit_are_refused_before_inflating() {
    let library = bytes("formats/libstore.so");
    let mut zip = make::zip(&[("a", &library), ("b", &library)]);
    let mut at = 0;
    for _ in 0..2 {
        at += position(&zip[at..], b"PK\x01\x02") + 24;
        zip[at..][..4].copy_from_slice(&(3u32 << 30).to_le_bytes());
    }
    inspect_capped(&zip)
        .exits(2)
        .complains("past the limit of 4294967296 decompressed bytes");
}

#[test]
fn containers_nest_only_so_deep() {
    let nested = |depth| {
        (0..depth).fold(bytes("formats/table/store_1.spv"), |inner, _| {
            make::bundle(1, &inner)
        })
    };
    assert_eq!(read(nested(MAX_CONTAINER_DEPTH)).images().len(), 1);
    assert!(errors(nested(MAX_CONTAINER_DEPTH + 1)).contains("limit of 8 nested containers"));
}

#[test]
fn entries_that_share_their_bytes_do_not_multiply() {
    let file = (0..7).fold(make::bundle(0, b""), |inner, _| make::bundle(100, &inner));
    inspect_capped(&file)
        .exits(2)
        .complains("references to each byte of the file");
}

#[test]
fn images_are_counted() {
    inspect_capped(&make::bundle(MAX_IMAGES as usize + 1, b""))
        .exits(2)
        .complains("limit of 250000 images");
}

#[test]
fn a_name_that_is_too_deep_or_too_long_stays_mangled() {
    let deep = format!("_ZTS{}i{}", "1aI".repeat(20_000), "E".repeat(20_000));
    let doubling = |times| {
        let earlier = (0..times).map(|it| char::from_digit(it, 36).unwrap().to_ascii_uppercase());
        format!(
            "_Z1f1aIiE{}",
            String::from_iter(earlier.map(|it| format!("S_IS{it}_S{it}_E")))
        )
    };
    for (symbol, stays) in [
        (deep, true),
        (doubling(3), false),
        (doubling(14), true),
        (doubling(30), true),
    ] {
        assert_eq!(
            read(make::kernels(&[&symbol])).kernels()[0].name() == symbol,
            stays
        );
    }
}
