use offload::spirv::{Capability, Decoration, Error, Op};

use crate::assembly::*;
use crate::{DEBUG, RELEASES, assert_closed, built_kernels, kernel, modules};

#[test]
fn a_slice_is_its_kernel_and_nothing_is_missing_from_it() {
    let others = [
        "image-debug.bin",
        "arguments.bin",
        "globals.bin",
        "output.bin",
        "numeric.bin",
        "reduction.bin",
    ];
    for module in RELEASES
        .iter()
        .chain(&DEBUG)
        .chain(&others)
        .flat_map(|sample| modules(sample))
    {
        for entry in module.entry_points() {
            let name = &*entry.name;
            let slice = module.slice(&[name]).unwrap();
            assert_closed(&slice);
            assert_eq!(slice.entry_points().len(), 1);
            assert_eq!(slice.identity(name), module.identity(name));
            assert_eq!(slice.signature(name), module.signature(name));
            assert_eq!(slice.usage(name), module.usage(name));
            assert_eq!(
                slice
                    .functions()
                    .filter(|function| !function.is_declaration())
                    .count(),
                module.reached_functions(name).unwrap().len()
            );
        }
    }
}

#[test]
fn slices_with_each_release_s_debug_information_build() {
    for sample in DEBUG {
        let (module, symbol) = kernel(sample, "Halve");
        let slice = module.slice(&[&symbol]).unwrap();
        assert!(
            slice
                .instructions()
                .any(|instruction| slice.is_debug(instruction)),
            "{sample}"
        );
        assert!(slice.bytes().len() < module.bytes().len() / 2, "{sample}");
        assert_eq!(built_kernels(&slice), [symbol], "{sample}");
    }
}

#[test]
fn a_slice_that_calls_a_stand_in_for_an_llvm_intrinsic_builds() {
    let (module, symbol) = kernel("lower/values.bin", "Run<Integers>");
    let slice = module.slice(&[&symbol]).unwrap();
    let mut names = slice
        .functions()
        .filter_map(|function| module.name(function.id()));
    assert!(names.any(|name| name == "spirv.llvm_bswap_i32"));
    assert_eq!(built_kernels(&slice), [symbol]);
}

#[test]
fn the_order_and_repetition_of_kernels_do_not_matter() {
    let (module, saxpy) = kernel("image.bin", "Saxpy");
    let (_, scale) = kernel("image.bin", "Scale");
    let slice = module.slice(&[&saxpy, &scale]).unwrap();
    assert_eq!(
        slice.words(),
        module.slice(&[&scale, &saxpy, &scale]).unwrap().words()
    );
    assert_eq!(slice.entry_points().len(), 2);
    assert_eq!(
        module.slice(&["nothing"]).unwrap_err(),
        Error::NoEntryPoint("nothing".into())
    );
}

#[test]
fn a_kernel_does_not_keep_its_neighbour_s_capabilities() {
    for sample in DEBUG {
        let needs_double = |name| {
            let (module, symbol) = kernel(sample, name);
            module
                .slice(&[&symbol])
                .unwrap()
                .capabilities()
                .any(|found| found == Capability::Float64 as u32)
        };
        assert_eq!(
            (needs_double("Smooth"), needs_double("Halve")),
            (true, false),
            "{sample}"
        );
    }
}

#[test]
fn whatever_an_unknown_instruction_could_name_is_kept() {
    let module = Parts {
        decorations: vec![op(Op::Decorate, &[30, Decoration::NoSignedWrap as u32])],
        globals: vec![
            op(Op::Constant, &[I32, 20, 7]),
            op(Op::Constant, &[I32, 21, 8]),
            op(Op::Constant, &[I32, 22, 9]),
            unknown(&[23, 21]),
        ],
        body: vec![unknown(&[23, 30, 20, 1 << 30])],
        ..Parts::default()
    }
    .module();
    let slice = module.slice(&["k"]).unwrap();
    assert_eq!(
        [20, 21, 22].map(|id| slice.definition(id).is_ok()),
        [true, true, false]
    );
    assert_eq!(
        slice
            .instructions()
            .filter(|instruction| instruction.op().is_none())
            .count(),
        2
    );
    assert!(slice.decoration(30, Decoration::NoSignedWrap).is_some());
}

#[test]
fn decoration_groups_forward_pointers_and_continuations_survive() {
    let module = Parts {
        decorations: vec![
            op(Op::Decorate, &[20, Decoration::Alignment as u32, 16]),
            op(Op::DecorationGroup, &[20]),
            op(Op::GroupDecorate, &[20, 23, 24]),
        ],
        globals: vec![
            op(Op::TypeForwardPointer, &[22, GLOBAL]),
            op(Op::TypeStruct, &[21, 22]),
            op(Op::TypeStructContinuedINTEL, &[I64]),
            op(Op::TypePointer, &[22, GLOBAL, 21]),
            op(Op::Variable, &[22, 23, GLOBAL]),
            op(Op::Variable, &[22, 24, GLOBAL]),
        ],
        body: vec![op(Op::Load, &[21, 30, 23])],
        ..Parts::default()
    }
    .module();
    let slice = module.slice(&["k"]).unwrap();
    assert_closed(&slice);
    assert!(slice.definition(24).is_err());
    assert_eq!(slice.decoration(23, Decoration::Alignment), Some(&[16][..]));
    assert_eq!(slice.layout(21).unwrap().size, 16);
}
