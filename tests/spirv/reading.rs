use bytes::Bytes;
use offload::spirv::{Decoration, Error, Layout, LeafKind, Module, Op, ParamKind, Scalar, Space};

use crate::assembly::*;
use crate::{DEBUG, kernel, modules};

/// Asks everything of a module that may be damaged. Errors are fine; panics and hangs are not.
fn exercise(module: &Module, library: &Module) {
    for entry in module.entry_points() {
        let name = &*entry.name;
        let _ = (
            module.slice(&[name]),
            module.identity(name),
            module.signature(name),
            module.access(name),
        );
        let _ = module.calls_to_float(name, Scalar::F64);
        for global in module
            .usage(name)
            .iter()
            .flat_map(|usage| &usage.globals)
            .filter(|global| global.size < 1 << 20)
        {
            let _ = module.initial_value(global.id);
        }
    }
    let _ = (
        module.specialize(&[(0, &[1, 0, 0, 0])]),
        module.link(&[library]),
        library.link(&[module]),
    );
}

#[test]
fn no_truncation_or_changed_word_causes_a_panic() {
    let (importer, exporter) = (
        modules("importer.bin").remove(0),
        modules("libexporter.so").remove(0),
    );
    let slices = [
        ("globals.bin", "AddToCounter"),
        ("image.bin", "Scale"),
        ("image.bin", "Affine"),
        (DEBUG[2], "Smooth"),
    ];
    let slices = slices.map(|(sample, name)| {
        let (module, symbol) = kernel(sample, name);
        module.slice(&[&symbol]).unwrap()
    });
    let mut random = fastrand::Rng::with_seed(1);
    let rounds = std::env::var("OFFLOAD_TEST_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    let mut parsed = 0;
    for (module, other) in slices
        .iter()
        .map(|slice| (slice, &exporter))
        .chain([(&importer, &exporter), (&exporter, &importer)])
    {
        for round in 0..rounds {
            let mut words = module.words().to_vec();
            for _ in 0..random.usize(1..4) {
                let position = random.usize(1..words.len());
                words[position] = match random.u8(..4) {
                    0 => random.u32(..),
                    1 => words[position] & !0xFFFF | random.u32(..400),
                    _ => words[random.usize(..words.len())],
                };
            }
            if round % 8 == 0 {
                words.truncate(random.usize(..words.len()));
            }
            if let Ok(damaged) = Module::from_words(words) {
                exercise(&damaged, other);
                parsed += 1;
            }
        }
    }
    assert!(
        parsed > rounds,
        "only {parsed} damaged modules got past the parser"
    );
}

#[test]
fn unaligned_and_byte_swapped_modules_read_the_same() {
    let module = modules("importer.bin").remove(0);
    let shifted = Bytes::from([&[0], &module.bytes()[..]].concat()).slice(1..);
    assert_eq!(Module::parse(shifted).unwrap().words(), module.words());
    let swapped = module
        .words()
        .iter()
        .map(|word| word.swap_bytes())
        .collect();
    assert_eq!(Module::from_words(swapped).unwrap().words(), module.words());
}

#[test]
fn an_id_bound_out_of_proportion_is_refused() {
    let error = Module::from_words(vec![0x0723_0203, 0x0001_0000, 0, u32::MAX, 0]).unwrap_err();
    assert!(error.to_string().contains("id bound"), "{error}");
}

#[test]
fn the_aliasing_operands_of_a_load_follow_its_alignment() {
    let module = Parts::body([op(Op::Load, &[I32, 20, A, 0x3_0002, 4, 30, 31])]).module();
    let mut ids = Vec::new();
    module.mentions(module.definition(20).unwrap(), |mention| {
        ids.push((mention.id, mention.certain))
    });
    assert_eq!(ids, [(I32, true), (A, true), (30, true), (31, true)]);
}

#[test]
fn types_are_laid_out_by_opencl_rules() {
    let module = Parts {
        decorations: vec![op(Op::Decorate, &[22, Decoration::CPacked as u32])],
        globals: vec![
            op(Op::TypeVector, &[20, I32, 3]),
            op(Op::TypeStruct, &[21, I32, 20, I32]),
            op(Op::TypeStruct, &[22, I32, I64]),
            op(Op::TypeStruct, &[23, 23]),
        ],
        ..Parts::default()
    }
    .module();
    assert_eq!(
        module.layout(21),
        Ok(Layout {
            size: 48,
            align: 16
        })
    );
    assert_eq!(module.members(21).unwrap(), [(I32, 0), (20, 16), (I32, 32)]);
    assert_eq!(module.layout(22), Ok(Layout { size: 12, align: 1 }));
    assert_eq!(module.layout(23), Err(Error::Unsized(23)));
}

#[test]
fn a_signature_gives_kinds_sizes_and_leaves() {
    let (module, symbol) = kernel("arguments.bin", "PointerInStruct");
    let params = module.signature(&symbol).unwrap().params;
    assert_eq!((params[0].kind, params[0].size), (ParamKind::Aggregate, 16));
    let leaves: Vec<_> = params[0]
        .leaves
        .iter()
        .map(|leaf| (leaf.offset, leaf.kind))
        .collect();
    assert_eq!(
        leaves,
        [(0, LeafKind::Scalar(Scalar::I32)), (8, LeafKind::Pointer)]
    );

    let (module, symbol) = kernel("arguments.bin", "GroupMemory");
    let signature = module.signature(&symbol).unwrap();
    assert!(matches!(
        signature.params[1].kind,
        ParamKind::Pointer {
            space: Space::Local,
            ..
        }
    ));
    assert_eq!(signature.to_string(), "(pointer, local pointer)");
}

#[test]
fn names_come_from_value_names_and_from_each_release_s_debug_information() {
    let (module, symbol) = kernel("image-names.bin", "Saxpy");
    let names: Vec<_> = module
        .signature(&symbol)
        .unwrap()
        .params
        .into_iter()
        .map(|param| param.name.unwrap())
        .collect();
    assert_eq!(names, ["y", "a", "x"]);
    for sample in DEBUG {
        let (module, symbol) = kernel(sample, "Smooth");
        let declared = &module.signature(&symbol).unwrap().declared[0];
        assert_eq!(
            (declared.position, &*declared.name, &*declared.type_name),
            (0, "data", "float*"),
            "{sample}"
        );
    }
}

#[test]
fn an_initial_value_is_laid_out_with_its_padding() {
    let module = Parts {
        globals: vec![
            op(Op::TypeStruct, &[20, I32, I64]),
            op(Op::TypePointer, &[21, GLOBAL, 20]),
            op(Op::Constant, &[I64, 22, 2, 3]),
            op(Op::ConstantComposite, &[20, 23, ONE, 22]),
            op(Op::Variable, &[21, 24, GLOBAL, 23]),
            op(Op::TypePointer, &[25, GLOBAL, 21]),
            op(Op::Variable, &[25, 26, GLOBAL, 24]),
        ],
        ..Parts::default()
    }
    .module();
    assert_eq!(
        module.initial_value(24).unwrap(),
        [1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0]
    );
    assert!(matches!(
        module.initial_value(26),
        Err(Error::Initializer(26, _))
    ));
}
