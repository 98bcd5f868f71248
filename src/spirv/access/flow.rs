//! Follows addresses through a kernel.
//!
//! Every value gets the set of regions whose addresses it might hold, integers included, and every
//! region the set that its contents might. The sets grow until nothing changes, regardless of
//! control flow and of which call a function serves. Whatever is not understood writes all that it
//! can reach.

use super::values::{ELSEWHERE, GLOBALS, Regions, SCRATCH, bits, only_moves};
use crate::spirv::usage::{is_assert, is_itt, is_plain_library_call};
use crate::spirv::{
    ExtSet, Function, Id, Instruction, Module, Op, OpenClOp, Result, StorageClass, Type,
};

/// The bits from this one go to parameters. Sharing them when they run out only loses proofs.
const FIRST_PARAMETER_BIT: u32 = 3;

/// Real kernels settle in a few passes. One that does not is taken to write everything.
const MAX_PASSES: usize = 48;

pub(super) struct Flow<'a> {
    module: &'a Module,
    /// By id. A function's entry is for what it returns.
    values: Vec<Regions>,
    /// By region.
    contents: [Regions; Regions::BITS as usize],
    regions_used: u32,
    /// The regions that outlive the kernel.
    shared: Regions,
    pub read: Regions,
    pub written: Regions,
    /// The parameters' regions whose addresses were stored in a shared one.
    pub escaped: Regions,
    changed: bool,
}

impl<'a> Flow<'a> {
    pub fn new(module: &'a Module) -> Self {
        let mut contents = [0; Regions::BITS as usize];
        contents[ELSEWHERE.ilog2() as usize] = ELSEWHERE;
        contents[GLOBALS.ilog2() as usize] = ELSEWHERE | GLOBALS;
        Self {
            module,
            values: vec![0; module.bound()],
            contents,
            regions_used: 0,
            shared: ELSEWHERE | GLOBALS,
            read: 0,
            written: 0,
            escaped: 0,
            changed: false,
        }
    }

    /// Gives a kernel's parameter its regions, and returns those that the host can see through it.
    pub fn bind(&mut self, parameter: Instruction, budget: &mut u64) -> Result<Regions> {
        let module = self.module;
        let passed = module.passed_type(parameter)?;
        let is_copied = Some(passed) != parameter.result_type();
        let visible = match module.ty(passed)? {
            Type::Pointer {
                class: Some(StorageClass::Workgroup),
                ..
            } => SCRATCH,
            Type::Pointer { .. } | Type::Opaque => self.buffer(),
            Type::Struct | Type::Array { .. } if module.has_pointer_leaf(passed, budget) => {
                self.buffer()
            }
            Type::Struct | Type::Array { .. } | Type::Vector { .. } | Type::Int { bits: 64.. } => {
                ELSEWHERE
            }
            _ => 0,
        };
        self.values[parameter.words()[2] as usize] = if is_copied {
            self.region(visible)
        } else {
            visible
        };
        Ok(visible)
    }

    fn buffer(&mut self) -> Regions {
        let region = self.region(ELSEWHERE);
        self.shared |= region;
        region
    }

    fn region(&mut self, contents: Regions) -> Regions {
        let bit = FIRST_PARAMETER_BIT + self.regions_used % (Regions::BITS - FIRST_PARAMETER_BIT);
        self.regions_used += 1;
        self.contents[bit as usize] |= contents;
        1 << bit
    }

    /// Follows all that `entry` reaches, until the sets stop growing.
    pub fn run(&mut self, entry: Function) {
        let module = self.module;
        let mut functions = Vec::new();
        for id in module.reach(entry.id()).ids() {
            match module.function(id) {
                Ok(function) => functions.push(function),
                Err(_) => self.include(id, module.regions_of_global(id)),
            }
        }
        for _ in 0..MAX_PASSES {
            self.changed = false;
            for function in &functions {
                function
                    .body()
                    .for_each(|instruction| self.step(function.id(), instruction));
            }
            if !self.changed {
                return;
            }
        }
        self.clobber(Regions::MAX);
    }

    fn of(&self, id: Id) -> Regions {
        self.values.get(id as usize).copied().unwrap_or(0)
    }

    fn of_operands(&self, instruction: Instruction) -> Regions {
        let mut regions = 0;
        self.module
            .mentions(instruction, |mention| regions |= self.of(mention.id));
        regions
    }

    fn include(&mut self, id: Id, regions: Regions) {
        if let Some(value) = self.values.get_mut(id as usize) {
            self.changed |= regions & !*value != 0;
            *value |= regions;
        }
    }

    fn step(&mut self, function: Id, instruction: Instruction) {
        use Op::*;
        let Some(op) = instruction.op() else {
            return self.unknown(instruction);
        };
        let result = match (op, instruction.operands()) {
            (
                Variable
                | UntypedVariableKHR
                | UntypedVariableLengthArrayINTEL
                | VariableLengthArrayINTEL
                | SaveMemoryINTEL,
                _,
            ) => {
                self.store(SCRATCH, self.of_operands(instruction));
                SCRATCH
            }
            (Load | AtomicLoad | SubgroupBlockReadINTEL, &[pointer, ..]) => {
                self.load(self.of(pointer))
            }
            (Store, &[pointer, value, ..]) => self.store(self.of(pointer), self.of(value)),
            (CopyMemory | CopyMemorySized, &[target, source, ..])
            | (GroupAsyncCopy, &[_, target, source, ..]) => {
                let copied = self.load(self.of(source));
                self.store(self.of(target), copied)
            }
            // An index cannot take an address out of its object, unless the base is no object.
            (
                AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain,
                &[base, ..],
            ) if self.of(base) != 0 => self.of(base),
            (FunctionCall, &[callee, ref arguments @ ..]) => {
                self.call(instruction, callee, arguments)
            }
            (ReturnValue, &[value]) => return self.include(function, self.of(value)),
            (
                FAdd | FSub | FMul | FDiv | ConvertSToF | ConvertUToF | LifetimeStart
                | LifetimeStop | Label,
                _,
            ) => 0,
            (
                AsmCallINTEL
                | FunctionPointerCallINTEL
                | EnqueueKernel
                | ImageWrite
                | SubgroupImageBlockWriteINTEL
                | SubgroupImageMediaBlockWriteINTEL
                | ImageTexelPointer
                | WritePipe
                | ReadPipe,
                _,
            ) => {
                return self.unknown(instruction);
            }
            (ConvertUToPtr | Bitcast, &[from]) if self.module.makes_address(instruction, from) => {
                self.of(from) | ELSEWHERE
            }
            (ExtInst, _) => self.extended(instruction),
            _ if only_moves(op) => self.of_operands(instruction),
            _ => self.through_pointers(instruction),
        };
        if let (Some(id), 1..) = (instruction.result(), result)
            && self.module.value_type(id) != Ok(Type::Bool)
        {
            self.include(id, result);
        }
    }

    fn load(&mut self, from: Regions) -> Regions {
        self.read |= from;
        bits(from).fold(0, |found, bit| found | self.contents[bit])
    }

    /// Returns the result of a store, which holds no address.
    fn store(&mut self, into: Regions, value: Regions) -> Regions {
        self.written |= into;
        if into & self.shared != 0 {
            self.escaped |= value & self.shared & !(ELSEWHERE | GLOBALS);
        }
        for bit in bits(into) {
            self.changed |= value & !self.contents[bit] != 0;
            self.contents[bit] |= value;
        }
        0
    }

    /// Any instruction may read and write through each pointer that it is given.
    fn through_pointers(&mut self, instruction: Instruction) -> Regions {
        let (mut pointers, mut others) = (0, 0);
        self.module
            .mentions(instruction, |mention| match self.of(mention.id) {
                0 => {}
                regions if self.module.holds_pointer(mention.id) => pointers |= regions,
                regions => others |= regions,
            });
        if pointers == 0 {
            return others;
        }
        let has_pointer_result = instruction
            .result()
            .is_some_and(|id| self.module.holds_pointer(id));
        let stores_pointer = has_pointer_result
            || instruction.is(Op::AtomicStore) && self.stores_pointer(instruction);
        let found = self.load(pointers) | others | if stores_pointer { pointers } else { 0 };
        self.store(pointers, found);
        found
    }

    fn stores_pointer(&self, store: Instruction) -> bool {
        store
            .operands()
            .last()
            .is_some_and(|&value| self.module.holds_pointer(value))
    }

    fn extended(&mut self, instruction: Instruction) -> Regions {
        use OpenClOp::*;
        match self.module.extended(instruction) {
            Some((ExtSet::OpenCl, number)) => {
                match (OpenClOp::from_u32(number), instruction.operands()) {
                    (
                        Some(vloadn | vload_half | vload_halfn | vloada_halfn),
                        &[_, _, _, pointer, ..],
                    ) => self.load(self.of(pointer)),
                    (Some(printf | prefetch), _) => 0,
                    _ => self.through_pointers(instruction),
                }
            }
            Some((ExtSet::Other, _)) | None => self.clobber(self.of_operands(instruction)),
            Some(_) => 0,
        }
    }

    fn call(&mut self, call: Instruction, callee: Id, arguments: &[Id]) -> Regions {
        let module = self.module;
        if let Some(function) = module
            .function(callee)
            .ok()
            .filter(|function| !function.is_declaration())
        {
            for (parameter, &argument) in function.parameters().zip(arguments) {
                self.include(parameter.words()[2], self.of(argument));
            }
            return self.of(callee);
        }
        match module.symbol(callee) {
            Some(symbol) if is_assert(&symbol) || is_itt(&symbol) => 0,
            Some(symbol) if is_plain_library_call(&symbol) => self.through_pointers(call),
            _ => self.clobber(self.of_operands(call)),
        }
    }

    /// Any word of it may be an operand, and either of the first two its result.
    fn unknown(&mut self, instruction: Instruction) {
        let result = self.clobber(self.of_operands(instruction));
        let undefined = instruction
            .operands()
            .iter()
            .take(2)
            .copied()
            .filter(|&id| self.module.offset_of(id).is_none());
        for id in undefined.chain(instruction.result()).collect::<Vec<_>>() {
            self.include(id, result);
        }
    }

    /// Reads and writes all that `regions` lead to, and returns it.
    fn clobber(&mut self, regions: Regions) -> Regions {
        let mut reached = regions | ELSEWHERE | GLOBALS;
        loop {
            let more = reached | self.load(reached);
            if more == reached {
                self.store(reached, reached);
                return reached;
            }
            reached = more;
        }
    }
}
