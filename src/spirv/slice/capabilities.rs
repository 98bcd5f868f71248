//! Drops the capabilities and extensions that a slice no longer needs.
//!
//! A driver refuses a module for declaring what it lacks, so this lets a kernel run where its
//! neighbours cannot. Only those whose every use can be seen are ever dropped.

use crate::spirv::{Capability, Instruction, Module, Op, Type};

/// The capabilities that are needed only by the opcodes that the grammar lists for them, or by
/// types, each with the extension that brings it.
const OPTIONAL: &[(Capability, Option<&str>)] = &[
    (Capability::Float64, None),
    (Capability::Float16, None),
    (Capability::Float16Buffer, None),
    (Capability::Int64Atomics, None),
    (
        Capability::AtomicFloat16AddEXT,
        Some("SPV_EXT_shader_atomic_float16_add"),
    ),
    (
        Capability::AtomicFloat16AddEXT,
        Some("SPV_EXT_shader_atomic_float_add"),
    ),
    (
        Capability::AtomicFloat32AddEXT,
        Some("SPV_EXT_shader_atomic_float_add"),
    ),
    (
        Capability::AtomicFloat64AddEXT,
        Some("SPV_EXT_shader_atomic_float_add"),
    ),
    (
        Capability::AtomicFloat16MinMaxEXT,
        Some("SPV_EXT_shader_atomic_float_min_max"),
    ),
    (
        Capability::AtomicFloat32MinMaxEXT,
        Some("SPV_EXT_shader_atomic_float_min_max"),
    ),
    (
        Capability::AtomicFloat64MinMaxEXT,
        Some("SPV_EXT_shader_atomic_float_min_max"),
    ),
    (
        Capability::SubgroupShuffleINTEL,
        Some("SPV_INTEL_subgroups"),
    ),
    (
        Capability::SubgroupBufferBlockIOINTEL,
        Some("SPV_INTEL_subgroups"),
    ),
    (
        Capability::SubgroupImageBlockIOINTEL,
        Some("SPV_INTEL_subgroups"),
    ),
    (Capability::AsmINTEL, Some("SPV_INTEL_inline_assembly")),
    (
        Capability::BFloat16ConversionINTEL,
        Some("SPV_INTEL_bfloat16_conversion"),
    ),
    (Capability::ExpectAssumeKHR, Some("SPV_KHR_expect_assume")),
    (
        Capability::GroupUniformArithmeticKHR,
        Some("SPV_KHR_uniform_group_instructions"),
    ),
    (
        Capability::SplitBarrierINTEL,
        Some("SPV_INTEL_split_barrier"),
    ),
    (
        Capability::MaskedGatherScatterINTEL,
        Some("SPV_INTEL_masked_gather_scatter"),
    ),
];

/// What the instructions of a slice need.
#[derive(Default)]
pub(super) struct Needs {
    capabilities: Vec<Capability>,
    /// An instruction that is not understood might need anything.
    everything: bool,
}

impl Needs {
    #[inline]
    pub fn note(&mut self, module: &Module, instruction: Instruction) {
        use Capability::*;
        let Some((shape, op)) = instruction
            .shape()
            .and_then(|shape| Some((shape, shape.op?)))
        else {
            self.everything = true;
            return;
        };
        let result_type = || instruction.result_type().and_then(|ty| module.ty(ty).ok());
        let by_width = |[half, single, double]: [Capability; 3]| match result_type() {
            Some(Type::Float { bits: 32 }) => vec![single],
            Some(Type::Float { bits: 64 }) => vec![double],
            _ => vec![half],
        };
        match (op, instruction.operands()) {
            (Op::TypeFloat, [64]) => self.add(&[Float64]),
            (Op::TypeFloat, [16]) => self.add(&[Float16, Float16Buffer]),
            (Op::TypeVector, &[element, _])
                if matches!(module.ty(element), Ok(Type::Pointer { .. })) =>
            {
                self.add(&[MaskedGatherScatterINTEL]);
            }
            (Op::AtomicFAddEXT, _) => self.add(&by_width([
                AtomicFloat16AddEXT,
                AtomicFloat32AddEXT,
                AtomicFloat64AddEXT,
            ])),
            (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, _) => {
                self.add(&by_width([
                    AtomicFloat16MinMaxEXT,
                    AtomicFloat32MinMaxEXT,
                    AtomicFloat64MinMaxEXT,
                ]));
            }
            _ => self.add(shape.capabilities),
        }
        if shape.name.starts_with("Atomic") && atomic_is_wide(module, instruction) {
            self.add(&[Int64Atomics]);
        }
    }

    #[inline]
    fn add(&mut self, capabilities: &[Capability]) {
        for capability in capabilities {
            if !self.capabilities.contains(capability) {
                self.capabilities.push(*capability);
            }
        }
    }

    /// Whether the slice needs this instruction of the module's preamble.
    pub fn includes(&self, declaration: Instruction) -> bool {
        let declares =
            |(capability, extension): &&(Capability, Option<&str>)| match declaration.op() {
                Some(Op::Capability) => declaration.operands() == [*capability as u32],
                Some(Op::Extension) => *extension == Some(&declaration.string(0).0),
                _ => false,
            };
        let mut declared = OPTIONAL.iter().filter(declares).peekable();
        self.everything
            || declared.peek().is_none()
            || declared.any(|(capability, _)| self.capabilities.contains(capability))
    }
}

fn atomic_is_wide(module: &Module, atomic: Instruction) -> bool {
    let value = atomic.result().or(atomic.operands().last().copied());
    let layout = value.and_then(|value| module.layout(module.type_of(value).ok()?).ok());
    layout.is_none_or(|layout| layout.size > 4)
}
