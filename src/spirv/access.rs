//! Proves which memory a kernel only reads.
//!
//! Every value gets the set of regions whose addresses it might hold, integers included, and every
//! region the set that its contents might. The sets grow until nothing changes, regardless of
//! control flow and of which call a function serves. Whatever is not understood writes all that it
//! can reach.

use super::signature::MAX_PARTS;
use super::usage::{is_assert, is_itt, is_plain_library_call};
use super::{ExtSet, Function, Id, Instruction, Module, Op, OpenClOp, Result, StorageClass, Type};

/// What a kernel can do to memory. Each answer errs towards more access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// For each parameter, whether the kernel provably writes nothing through it, or through the
    /// addresses inside it.
    pub read_only: Vec<bool>,
    /// Whether it may use an address that it found in a buffer, a global or an integer.
    pub loads_pointers: bool,
    /// Whether it may write through such an address.
    pub writes_indirectly: bool,
    /// Whether it may leave the address of a parameter's memory in a buffer or a global.
    pub stores_pointers: bool,
    /// Whether it may write a variable in global memory.
    pub writes_globals: bool,
}

/// A set of regions of memory.
type Regions = u128;

/// Whatever an address of unknown origin leads to.
const ELSEWHERE: Regions = 1;
/// Variables in private and local memory.
const SCRATCH: Regions = 1 << 1;
/// Variables in global memory.
const GLOBALS: Regions = 1 << 2;
/// The remaining bits go to parameters. If they run out they are shared, which only loses proofs.
const FIRST_PARAMETER_BIT: u32 = 3;

/// Real kernels settle in a few passes. One that does not is taken to write everything.
const MAX_PASSES: usize = 48;

impl Module {
    /// What `kernel` can do to memory.
    pub fn access(&self, kernel: &str) -> Result<Access> {
        let entry = self.kernel_function(kernel)?;
        let reach = self.reach(entry.id());
        let (mut flow, mut budget) = (Flow::new(self), MAX_PARTS);
        let parameters = entry
            .parameters()
            .map(|parameter| flow.bind(parameter, &mut budget))
            .collect::<Result<Vec<_>>>()?;
        let mut functions = Vec::new();
        for id in reach.ids() {
            match self.function(id) {
                Ok(function) => functions.push(function),
                Err(_) => flow.values[id as usize] = self.regions_of_global(id),
            }
        }
        if !flow.settle(&functions) {
            flow.clobber(Regions::MAX);
        }
        let written = flow.written | flow.escaped;
        Ok(Access {
            read_only: parameters
                .iter()
                .map(|regions| regions & written == 0)
                .collect(),
            loads_pointers: (flow.read | flow.written) & ELSEWHERE != 0,
            writes_indirectly: flow.written & ELSEWHERE != 0,
            stores_pointers: flow.escaped != 0,
            writes_globals: flow.written & GLOBALS != 0,
        })
    }

    fn regions_of_global(&self, id: Id) -> Regions {
        use StorageClass::{Function, Input, Workgroup};
        let regions =
            self.variables_in(id)
                .into_iter()
                .map(|variable| match self.value_type(variable) {
                    Ok(Type::Pointer {
                        class: Some(Input), ..
                    }) => 0,
                    Ok(Type::Pointer {
                        class: Some(Workgroup | Function),
                        ..
                    }) => SCRATCH,
                    _ => GLOBALS,
                });
        regions.fold(0, |all, one| all | one)
    }

    /// Whether a cast turns a number that is not null into a pointer.
    fn makes_address(&self, cast: Instruction, from: Id) -> bool {
        cast.result().is_some_and(|id| self.holds_pointer(id))
            && !self.holds_pointer(from)
            && self.constant(from) != Some(0)
    }

    fn holds_pointer(&self, value: Id) -> bool {
        match self.value_type(value) {
            Ok(Type::Vector { element, .. }) => {
                matches!(self.ty(element), Ok(Type::Pointer { .. }))
            }
            ty => matches!(ty, Ok(Type::Pointer { .. })),
        }
    }
}

struct Flow<'a> {
    module: &'a Module,
    /// By id. A function's entry is for what it returns.
    values: Vec<Regions>,
    /// By region.
    contents: [Regions; Regions::BITS as usize],
    regions_used: u32,
    /// The regions that outlive the kernel.
    shared: Regions,
    read: Regions,
    written: Regions,
    /// The parameters' regions whose addresses were stored in a shared one.
    escaped: Regions,
    changed: bool,
}

impl<'a> Flow<'a> {
    fn new(module: &'a Module) -> Self {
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
    fn bind(&mut self, parameter: Instruction, budget: &mut u64) -> Result<Regions> {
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

    /// Whether the sets stopped growing.
    fn settle(&mut self, functions: &[Function]) -> bool {
        (0..MAX_PASSES).any(|_| {
            self.changed = false;
            for function in functions {
                function
                    .body()
                    .for_each(|instruction| self.step(function.id(), instruction));
            }
            !self.changed
        })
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
            ) if self.module.constant(base).is_none() => self.of(base),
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

    /// Any word of an unknown instruction may be an operand, and either of the first two its result.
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

fn bits(mut regions: Regions) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (regions != 0).then(|| regions.trailing_zeros())?;
        regions &= regions - 1;
        Some(bit as usize)
    })
}

/// Whether the instruction may take a pointer without touching what it points to.
fn only_moves(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Phi | Select
            | CopyObject
            | Bitcast
            | ConvertPtrToU
            | ConvertUToPtr
            | PtrCastToGeneric
            | GenericCastToPtr
            | GenericCastToPtrExplicit
            | PtrCastToCrossWorkgroupALTERA
            | CrossWorkgroupCastToPtrALTERA
            | AccessChain
            | InBoundsAccessChain
            | PtrAccessChain
            | InBoundsPtrAccessChain
            | PtrEqual
            | PtrNotEqual
            | PtrDiff
            | CompositeConstruct
            | CompositeInsert
            | CompositeExtract
            | VectorShuffle
            | VectorInsertDynamic
            | VectorExtractDynamic
            | SubgroupBlockPrefetchINTEL
    )
}
