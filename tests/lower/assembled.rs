//! Modules that no compiler would emit.

use offload::lower::{Error, Lowered, Target, to_opencl_c};
use offload::spirv::Module;
use rspirv::binary::Assemble;
use rspirv::dr::Builder;
use rspirv::spirv::{AddressingModel, ExecutionModel, FunctionControl, MemoryModel};

/// A kernel called `name` that is the first of `count` functions, each of which calls `callees`.
fn lower_calls(
    name: &str,
    count: usize,
    callees: impl Fn(usize) -> Vec<usize>,
) -> Result<Lowered, Error> {
    let mut b = Builder::new();
    b.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    let void = b.type_void();
    let signature = b.type_function(void, []);
    let functions: Vec<_> = (0..count).map(|_| b.id()).collect();
    for (index, id) in functions.iter().enumerate() {
        b.begin_function(void, Some(*id), FunctionControl::NONE, signature)
            .unwrap();
        b.begin_block(None).unwrap();
        for callee in callees(index).into_iter().filter(|callee| *callee < count) {
            b.function_call(void, None, functions[callee], []).unwrap();
        }
        b.ret().unwrap();
        b.end_function().unwrap();
    }
    b.entry_point(ExecutionModel::Kernel, functions[0], name, []);
    to_opencl_c(
        &Module::from_words(b.module().assemble()).unwrap(),
        &Target::default(),
    )
}

#[test]
fn recursion_is_refused() {
    assert_eq!(
        lower_calls("k", 2, |caller| vec![1 - caller]),
        Err(Error::NoEquivalent("recursion".into()))
    );
}

#[test]
fn calls_too_deep_for_the_stack_are_refused() {
    assert!(lower_calls("k", 100, |caller| vec![caller + 1]).is_ok());
    assert!(matches!(
        lower_calls("k", 10_000, |caller| vec![caller + 1]),
        Err(Error::TooLarge { .. })
    ));
}

#[test]
fn calls_that_double_at_each_level_are_refused() {
    assert!(matches!(
        lower_calls("k", 60, |caller| vec![caller + 1; 2]),
        Err(Error::TooLarge { .. })
    ));
}

#[test]
fn a_kernel_name_cannot_add_code_or_clash_with_a_built_in() {
    let lowered = lower_calls("a\n#error x \\", 1, |_| Vec::new()).unwrap();
    assert!(
        !lowered.source.contains("\n#error") && !lowered.source.contains('\\'),
        "{}",
        lowered.source
    );
    assert_eq!(
        lower_calls("dot", 1, |_| Vec::new()).unwrap().kernels[0].name,
        "kernel_dot"
    );
}
