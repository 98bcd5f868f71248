use std::collections::HashSet;

use offload::spirv::{Decoration, Digest, ExecutionMode, Identity, Op};

use crate::assembly::*;
use crate::{kernel, modules};

fn of(sample: &str, name: &str) -> Identity {
    let (module, symbol) = kernel(sample, name);
    module.identity(&symbol).unwrap()
}

fn digest(parts: &Parts) -> Digest {
    parts.module().identity("k").unwrap().digest
}

#[test]
fn different_kernels_have_different_digests() {
    let modules = modules("image.bin");
    let digests = modules.iter().flat_map(|module| {
        module
            .entry_points()
            .map(|entry| module.identity(&entry.name).unwrap().digest)
    });
    let digests: Vec<_> = digests.collect();
    assert_eq!(digests.iter().collect::<HashSet<_>>().len(), digests.len());
}

#[test]
fn neighbours_spec_ids_and_unique_prefixes_do_not_count() {
    for name in ["Counted", "Gain", "Bias", "Body"] {
        assert_eq!(
            of("faulty/old.so", name).digest,
            of("faulty/old-again.so", name).digest,
            "{name}"
        );
    }
    assert_ne!(
        of("faulty/old.so", "Counted").globals,
        of("faulty/old-again.so", "Counted").globals
    );
    let spec_ids = |sample| ["Gain", "Bias"].map(|name| of(sample, name).spec_ids);
    assert_ne!(spec_ids("faulty/old.so"), spec_ids("faulty/old-again.so"));
}

#[test]
fn names_and_debug_information_do_not_count() {
    assert_eq!(of("faulty/old.so", "Before"), of("faulty/new.so", "After"));
    assert_eq!(
        of("image.bin", "GroupSum"),
        of("image-debug.bin", "GroupSum")
    );
    assert_eq!(
        of("image.bin", "GroupSum"),
        of("image-names.bin", "GroupSum")
    );
}

#[test]
fn a_constant_s_default_counts_for_the_digest_but_not_for_the_code() {
    let (old, new) = (of("faulty/old.so", "Gain"), of("faulty/new.so", "Gain"));
    assert_ne!(old.digest, new.digest);
    assert_eq!(old.code, new.code);
}

/// Stores `values` through the two parameters.
fn storing(globals: &[Vec<u32>], values: [u32; 2]) -> Parts {
    Parts {
        globals: globals.to_vec(),
        ..Parts::body([
            op(Op::Store, &[A, values[0]]),
            op(Op::Store, &[B, values[1]]),
        ])
    }
}

#[test]
fn equal_constants_are_one_but_equal_variables_are_two() {
    let constant = [op(Op::Constant, &[I32, 20, 1])];
    assert_eq!(
        digest(&storing(&constant, [ONE, ONE])),
        digest(&storing(&constant, [ONE, 20]))
    );
    let variables = [20, 21].map(|id| op(Op::Variable, &[POINTER, id, GLOBAL]));
    assert_ne!(
        digest(&storing(&variables, [20, 20])),
        digest(&storing(&variables, [20, 21]))
    );
    assert_eq!(
        digest(&storing(&variables, [21, 20])),
        digest(&storing(&variables, [20, 21]))
    );
}

#[test]
fn spec_ids_are_ordered_by_use_and_sharing_one_counts() {
    let with_spec_ids = |spec_ids: [u32; 2]| {
        let decorations = [20, 21]
            .into_iter()
            .zip(spec_ids)
            .map(|(id, spec_id)| op(Op::Decorate, &[id, Decoration::SpecId as u32, spec_id]));
        let constants = [20, 21].map(|id| op(Op::SpecConstant, &[I32, id, 0]));
        Parts {
            decorations: decorations.collect(),
            ..storing(&constants, [21, 20])
        }
        .module()
        .identity("k")
        .unwrap()
    };
    assert_eq!(with_spec_ids([3, 7]).spec_ids, [7, 3]);
    assert_eq!(with_spec_ids([3, 7]).digest, with_spec_ids([1, 0]).digest);
    assert_ne!(with_spec_ids([3, 7]).digest, with_spec_ids([3, 3]).digest);
}

#[test]
fn decorations_modes_and_imported_names_count() {
    let import = |name| {
        op(
            Op::Decorate,
            &[
                &[21, Decoration::LinkageAttributes as u32],
                &string(name)[..],
                &[1],
            ]
            .concat(),
        )
    };
    let variants = [
        vec![],
        vec![op(Op::Decorate, &[30, Decoration::NoSignedWrap as u32])],
        vec![op(Op::Decorate, &[A, Decoration::Alignment as u32, 4])],
        vec![op(Op::Decorate, &[B, Decoration::Alignment as u32, 4])],
        vec![op(
            Op::ExecutionMode,
            &[KERNEL, ExecutionMode::SubgroupSize as u32, 8],
        )],
        vec![op(
            Op::ExecutionMode,
            &[KERNEL, ExecutionMode::SubgroupSize as u32, 16],
        )],
        vec![import("f")],
        vec![import("g")],
    ];
    let digests = variants.clone().map(|decorations| {
        digest(&Parts {
            decorations,
            globals: vec![op(Op::TypeFunction, &[20, VOID])],
            functions: vec![
                op(Op::Function, &[VOID, 21, 0, 20]),
                op(Op::FunctionEnd, &[]),
            ],
            body: vec![
                op(Op::IAdd, &[I32, 30, ONE, ONE]),
                op(Op::FunctionCall, &[VOID, 31, 21]),
            ],
        })
    });
    assert_eq!(HashSet::from(digests).len(), variants.len());
}

#[test]
fn a_word_of_an_unknown_instruction_counts_as_a_literal_and_as_an_id() {
    let with = |word, values: [u32; 2]| {
        let globals = vec![
            op(Op::Constant, &[I32, 20, values[0]]),
            op(Op::Constant, &[I32, 21, values[1]]),
        ];
        digest(&Parts {
            globals,
            ..Parts::body([unknown(&[word])])
        })
    };
    assert_ne!(with(20, [7, 7]), with(21, [7, 7]));
    assert_ne!(with(20, [7, 7]), with(20, [8, 7]));
    assert_eq!(with(20, [7, 7]), with(20, [7, 8]));
}
