use offload::spirv::{Access, BuiltIn, Op, Scalar, Usage};

use crate::assembly::*;
use crate::{RELEASES, kernel};

fn usage(sample: &str, name: &str) -> Usage {
    let (module, symbol) = kernel(sample, name);
    module.usage(&symbol).unwrap()
}

fn access(sample: &str, name: &str) -> Access {
    let (module, symbol) = kernel(sample, name);
    module.access(&symbol).unwrap()
}

#[test]
fn only_kernels_that_can_tell_depend_on_the_group_size() {
    for sample in RELEASES {
        for name in ["Saxpy", "Scale", "Transpose", "Coordinates", "Affine"] {
            assert!(
                !usage(sample, name).depends_on_group_size,
                "{sample} {name}"
            );
        }
        assert!(usage(sample, "GroupSum").depends_on_group_size, "{sample}");
        assert!(
            !usage(sample, "Saxpy")
                .built_ins
                .contains(&BuiltIn::WorkgroupId),
            "{sample}"
        );
    }
    for name in [
        "GroupMemory",
        "Scratch",
        "RequiredGroup",
        "RequiredSubGroup",
    ] {
        assert!(usage("arguments.bin", name).depends_on_group_size, "{name}");
    }
    for name in ["Stream", "Printf", "Assert"] {
        assert!(!usage("output.bin", name).depends_on_group_size, "{name}");
    }
}

#[test]
fn a_barrier_or_an_unknown_instruction_depends_on_the_group_size() {
    let depends = |instruction| {
        Parts::body([instruction])
            .module()
            .usage("k")
            .unwrap()
            .depends_on_group_size
    };
    assert!(depends(op(Op::ControlBarrier, &[ONE, ONE, ONE])));
    assert!(depends(unknown(&[])));
    assert!(!depends(op(Op::MemoryBarrier, &[ONE, ONE])));
}

#[test]
fn usage_lists_what_the_kernel_reaches_and_no_more() {
    let constants: Vec<_> = usage("image.bin", "Scale")
        .spec_constants
        .iter()
        .map(|constant| constant.ty)
        .collect();
    assert_eq!(constants, [Scalar::I32]);
    assert_eq!(usage("image.bin", "Saxpy").spec_constants, []);
    assert_eq!(
        usage("image.bin", "Saxpy").built_ins,
        [BuiltIn::GlobalInvocationId]
    );
    let globals = usage("globals.bin", "AddToCounter").globals;
    assert!(
        matches!(&globals[..], [counter] if counter.mutable && counter.host_name.as_ref().unwrap().contains("counter"))
    );
    assert_eq!(usage("importer.bin", "Triple").imports, ["_Z6triplei"]);
    assert_eq!(
        usage("arguments.bin", "RequiredGroup").group_size,
        Some([8, 2, 1])
    );
    assert_eq!(
        usage("arguments.bin", "RequiredSubGroup").sub_group_size,
        Some(8)
    );
    assert!(usage("numeric.bin", "Double").fp64 && usage("arguments.bin", "Half").fp16);
    let output = ["Printf", "Assert"]
        .map(|name| usage("output.bin", name))
        .map(|usage| (usage.prints, usage.asserts));
    assert_eq!(output, [(true, false), (false, true)]);
}

#[test]
fn what_is_only_read_is_proved_so_and_what_is_written_never_is() {
    for sample in RELEASES {
        let read_only = access(sample, "Saxpy").read_only;
        assert!(!read_only[0], "{sample}");
        assert!(read_only[2] || sample.contains("O0"), "{sample}");
    }
    let saxpy = access("image.bin", "Saxpy");
    assert!(
        !saxpy.loads_pointers
            && !saxpy.writes_indirectly
            && !saxpy.stores_pointers
            && !saxpy.writes_globals
    );
    assert_eq!(
        access("arguments.bin", "PointerInStruct").read_only,
        [false]
    );
    assert!(access("arguments.bin", "PointerInBuffer").writes_indirectly);
    assert!(access("faults.bin", "Fault").writes_indirectly);
    assert!(access("globals.bin", "AddToCounter").writes_globals);
    assert!(!access("globals.bin", "ReadCounter").writes_globals);
}

#[test]
fn a_write_is_seen_however_its_address_travels() {
    const PRIVATE: u32 = 7;
    let access = |body: &[Vec<u32>]| {
        let globals = vec![
            op(Op::TypePointer, &[20, PRIVATE, POINTER]),
            op(Op::ConstantNull, &[POINTER, 21]),
        ];
        Parts {
            globals,
            ..Parts::body(body)
        }
        .module()
        .access("k")
        .unwrap()
    };
    let write = op(Op::Store, &[39, ONE]);
    let number = op(Op::ConvertPtrToU, &[I64, 30, B]);
    let ways_to_write_b: [&[Vec<u32>]; 7] = [
        &[
            number.clone(),
            op(Op::IAdd, &[I64, 31, 30, 30]),
            op(Op::ConvertUToPtr, &[POINTER, 39, 31]),
            write.clone(),
        ],
        &[
            number.clone(),
            op(Op::PtrAccessChain, &[POINTER, 39, 21, 30]),
            write.clone(),
        ],
        &[
            op(Op::Variable, &[20, 30, PRIVATE]),
            op(Op::Load, &[POINTER, 39, 30]),
            write.clone(),
            op(Op::Store, &[30, B]),
        ],
        &[
            op(Op::Phi, &[POINTER, 39, 31, 10]),
            write.clone(),
            op(Op::CopyObject, &[POINTER, 31, B]),
        ],
        &[op(Op::AtomicIIncrement, &[I32, 30, B, ONE, ONE])],
        &[op(Op::CopyMemory, &[B, A])],
        &[unknown(&[B])],
    ];
    for body in ways_to_write_b {
        assert_eq!(access(body).read_only, [true, false], "{body:?}");
    }
    let escape = access(&[number, op(Op::Store, &[A, 30])]);
    assert_eq!(
        (escape.read_only, escape.stores_pointers),
        (vec![false, false], true)
    );
}
