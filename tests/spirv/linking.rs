use offload::spirv::{Decoration, Error, Module, Op};

use crate::assembly::*;
use crate::{assert_closed, built_kernels, kernel, modules};

fn linked(sample: &str, name: &str, library: &str) -> (Module, String) {
    let (module, symbol) = kernel(sample, name);
    assert!(!module.kernel_imports(&symbol).unwrap().is_empty());
    let libraries = modules(library);
    (module.link(&Vec::from_iter(&libraries)).unwrap(), symbol)
}

#[test]
fn linked_imports_build() {
    for (sample, name, library) in [
        ("importer.bin", "Triple", "libexporter.so"),
        ("numeric.bin", "Bfloat16", "numeric.bin"),
    ] {
        let (module, symbol) = linked(sample, name, library);
        assert_closed(&module);
        assert_eq!(module.kernel_imports(&symbol).unwrap(), [""; 0]);
        assert_eq!(built_kernels(&module.slice(&[&symbol]).unwrap()), [symbol]);
    }
}

#[test]
fn what_no_library_exports_stays_an_import() {
    let (module, symbol) = linked("importer.bin", "Triple", "globals.bin");
    assert_eq!(module.kernel_imports(&symbol).unwrap(), ["_Z6triplei"]);
}

fn linkage(id: u32, symbol: &str, is_import: bool) -> Vec<u32> {
    op(
        Op::Decorate,
        &[
            &[id, Decoration::LinkageAttributes as u32],
            &string(symbol)[..],
            &[is_import.into()],
        ]
        .concat(),
    )
}

/// Exports `f(i64 *)`, which reads the variable `v` that it also exports.
fn library() -> Module {
    Parts {
        decorations: vec![linkage(22, "v", false), linkage(23, "f", false)],
        globals: vec![
            op(Op::TypePointer, &[20, GLOBAL, I64]),
            op(Op::TypeFunction, &[21, VOID, 20]),
            op(Op::Variable, &[POINTER, 22, GLOBAL, ONE]),
        ],
        functions: vec![
            op(Op::Function, &[VOID, 23, 0, 21]),
            op(Op::FunctionParameter, &[20, 24]),
            op(Op::Label, &[25]),
            op(Op::Load, &[I32, 26, 22]),
            op(Op::Return, &[]),
            op(Op::FunctionEnd, &[]),
        ],
        ..Parts::default()
    }
    .module()
}

/// Imports `v`, and `f` with a parameter of type `parameter`.
fn importer(parameter: u32, argument: u32) -> Module {
    Parts {
        decorations: vec![linkage(41, "v", true), linkage(42, "f", true)],
        globals: vec![
            op(Op::TypeFunction, &[40, VOID, parameter]),
            op(Op::Variable, &[POINTER, 41, GLOBAL]),
        ],
        functions: vec![
            op(Op::Function, &[VOID, 42, 0, 40]),
            op(Op::FunctionParameter, &[parameter, 43]),
            op(Op::FunctionEnd, &[]),
        ],
        body: vec![
            op(Op::Store, &[41, ONE]),
            op(Op::FunctionCall, &[VOID, 44, 42, argument]),
        ],
    }
    .module()
}

#[test]
fn pointee_types_may_differ_and_a_variable_is_shared() {
    let module = importer(POINTER, A).link(&[&library()]).unwrap();
    assert_closed(&module);
    let usage = module.usage("k").unwrap();
    assert_eq!((usage.imports.len(), usage.globals.len()), (0, 1));
    assert_eq!(
        module.initial_value(usage.globals[0].id).unwrap(),
        [1, 0, 0, 0]
    );
    assert_eq!(built_kernels(&module), ["k"]);
}

#[test]
fn other_differences_of_type_are_an_error_that_names_the_symbol() {
    let error = importer(I32, ONE).link(&[&library()]).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("`f` is imported and exported with different types"),
        "{error}"
    );
}

#[test]
fn specializing_bakes_in_values_and_defaults() {
    let (module, symbol) = kernel("image.bin", "ReadConstants");
    let constants = module
        .globals()
        .filter(|global| global.is(Op::SpecConstant))
        .map(|constant| constant.result().unwrap());
    let scale = constants
        .clone()
        .find(|&id| module.constant(id) == Some(42))
        .unwrap();
    let count = constants
        .clone()
        .find(|&id| module.constant(id) == Some(7))
        .unwrap();
    let spec_id = module.decoration(scale, Decoration::SpecId).unwrap()[0];
    let baked = module
        .specialize(&[(spec_id, &80i32.to_le_bytes())])
        .unwrap();
    assert_eq!(
        (baked.constant(scale), baked.constant(count)),
        (Some(80), Some(7))
    );
    assert!(
        baked
            .globals()
            .all(|global| !global.name().starts_with("OpSpecConstant"))
    );
    assert_eq!(baked.spec_constants(), []);
    assert_eq!(built_kernels(&baked.slice(&[&symbol]).unwrap()), [symbol]);
    let error = module.specialize(&[(spec_id, &[1])]).unwrap_err();
    assert_eq!(
        error,
        Error::ConstantSize {
            id: spec_id,
            expected: 4,
            given: 1
        }
    );
}
