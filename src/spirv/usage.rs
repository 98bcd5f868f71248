//! What a kernel uses.

use rustc_hash::FxHashSet;

use super::{
    BuiltIn, Decoration, ExecutionMode, ExtSet, Function, Id, LinkageType, Module, Op, OpenClOp,
    Result, SpecConstant, StorageClass, Type,
};

/// What a kernel reaches that its caller must provide for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Its specialization constants, in the order of [`super::Identity::spec_ids`].
    pub spec_constants: Vec<SpecConstant>,
    /// Its variables in global memory.
    pub globals: Vec<Global>,
    /// The functions and variables that another module or the driver must supply.
    pub imports: Vec<String>,
    /// Whether it mentions `double`.
    pub fp64: bool,
    /// Whether it mentions `half`.
    pub fp16: bool,
    /// The work-group size that it requires, in OpenCL's order.
    pub group_size: Option<[u32; 3]>,
    /// The sub-group size that it requires.
    pub sub_group_size: Option<u32>,
    /// False only if no choice of work-group size can change its result.
    pub depends_on_group_size: bool,
    /// The built-in variables that it reads, apart from ITT's instrumentation. One that it reads in
    /// a way that is not understood is missing, but makes it depend on the group size.
    pub built_ins: Vec<BuiltIn>,
    /// Whether it calls `printf`.
    pub prints: bool,
    /// Whether it has an `assert`.
    pub asserts: bool,
}

/// A variable in global memory, which lives as long as its program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    /// Tells it from the others of its module and of that module's slices.
    pub id: Id,
    /// The key of a `device_global`.
    pub host_name: Option<String>,
    /// Its size in bytes, or 0 if it has none.
    pub size: u64,
    /// Whether kernels are allowed to write it.
    pub mutable: bool,
}

impl Module {
    /// What `kernel` uses.
    pub fn usage(&self, kernel: &str) -> Result<Usage> {
        let entry = self.kernel_function(kernel)?;
        let reach = self.reach(entry.id());
        let functions = || reach.ids().filter_map(|id| self.function(id).ok());
        let has_symbol = |matches: fn(&str) -> bool| {
            reach
                .ids()
                .filter_map(|id| self.symbol(id))
                .any(|symbol| matches(&symbol))
        };
        let is_printf = |instruction| {
            self.extended(instruction) == Some((ExtSet::OpenCl, OpenClOp::printf as u32))
        };
        let sub_group_size = self.execution_mode(entry.id(), ExecutionMode::SubgroupSize);
        Ok(Usage {
            spec_constants: self.spec_constants_among(reach.ids()),
            globals: reach.ids().filter_map(|id| self.global(id)).collect(),
            imports: reach.ids().filter_map(|id| self.import(id)).collect(),
            fp64: reach.nodes.iter().any(|reached| reached.node.floats.double),
            fp16: reach.nodes.iter().any(|reached| reached.node.floats.half),
            group_size: self.required_group_size(entry.id()),
            sub_group_size: sub_group_size.and_then(|size| size.first().copied()),
            depends_on_group_size: self.depends_on_group_size(entry),
            built_ins: self.built_ins(entry.id()),
            prints: functions().flat_map(Function::instructions).any(is_printf)
                || has_symbol(|symbol| symbol == "printf" || symbol.contains("__spirv_ocl_printf")),
            asserts: has_symbol(|symbol| is_assert(symbol) || symbol == ASSERT_RECORD),
        })
    }

    /// The symbols of the functions and variables that `kernel` reaches but the module lacks.
    pub fn kernel_imports(&self, kernel: &str) -> Result<Vec<String>> {
        let reach = self.reach(self.kernel_function(kernel)?.id());
        Ok(reach.ids().filter_map(|id| self.import(id)).collect())
    }

    /// The functions with a body that `kernel` reaches, its own first.
    pub fn reached_functions(&self, kernel: &str) -> Result<Vec<Id>> {
        let reach = self.reach(self.kernel_function(kernel)?.id());
        let is_defined = |&id: &Id| {
            self.function(id)
                .is_ok_and(|function| !function.is_declaration())
        };
        Ok(reach.ids().filter(is_defined).collect())
    }

    /// The symbol of `id`, if it is imported. Built-in variables are spelt as imports, but are not.
    pub(super) fn import(&self, id: Id) -> Option<String> {
        let (symbol, linkage) = self.linkage(id)?;
        let is_built_in = self.decoration(id, Decoration::BuiltIn).is_some();
        (linkage == LinkageType::Import && !is_built_in).then(|| symbol.into_owned())
    }

    fn built_ins(&self, entry: Id) -> Vec<BuiltIn> {
        let (mut seen, mut pending, mut found) = (FxHashSet::default(), vec![entry], Vec::new());
        while let Some(id) = pending.pop() {
            found.extend(self.built_in(id));
            if let Some(node) = self
                .node(id)
                .filter(|_| !self.symbol(id).is_some_and(|symbol| is_itt(&symbol)))
            {
                pending.extend(node.edges.iter().filter(|&&edge| seen.insert(edge)));
            }
        }
        found
    }

    fn global(&self, id: Id) -> Option<Global> {
        let variable = self
            .definition(id)
            .ok()
            .filter(|definition| definition.is(Op::Variable))?;
        let Type::Pointer { class, pointee } = self.ty(variable.result_type()?).ok()? else {
            return None;
        };
        let is_elsewhere = matches!(
            class,
            Some(
                StorageClass::Input
                    | StorageClass::Workgroup
                    | StorageClass::UniformConstant
                    | StorageClass::Function
                    | StorageClass::Private
            )
        );
        (!is_elsewhere).then(|| Global {
            id,
            host_name: self.host_name(id).map(String::from),
            size: pointee
                .and_then(|pointee| self.layout(pointee).ok())
                .map_or(0, |layout| layout.size),
            mutable: self.decoration(id, Decoration::Constant).is_none(),
        })
    }

    fn required_group_size(&self, entry: Id) -> Option<[u32; 3]> {
        if let Some(sizes) = self.execution_mode(entry, ExecutionMode::LocalSize) {
            return sizes.try_into().ok();
        }
        let &[x, y, z] = self.execution_mode(entry, ExecutionMode::LocalSizeId)? else {
            return None;
        };
        let size = |id| u32::try_from(self.constant(id)?).ok();
        Some([size(x)?, size(y)?, size(z)?])
    }
}

/// The variable in which DPC++'s fallback `assert` records a failure.
const ASSERT_RECORD: &str = "SPIR_AssertHappenedMem";

/// Whether `symbol` is the function that reports a failed `assert`.
pub(super) fn is_assert(symbol: &str) -> bool {
    matches!(
        symbol,
        "__assert_fail" | "__devicelib_assert_fail" | "_wassert"
    )
}

/// Whether `symbol` is a function of ITT's instrumentation, which is always switched off.
pub(super) fn is_itt(symbol: &str) -> bool {
    symbol.starts_with("__itt_offload_")
}

/// Whether the import `symbol` is a library function that acts on its arguments alone.
pub(super) fn is_plain_library_call(symbol: &str) -> bool {
    [
        "__devicelib_",
        "__imf_",
        "__builtin_IB_native_",
        "__builtin_spirv_OpenCL_",
    ]
    .iter()
    .any(|prefix| symbol.starts_with(prefix))
        || symbol.contains("__spirv_ocl_")
        || symbol == "printf"
        || (symbol.starts_with("llvm.") && !symbol.starts_with("llvm.genx."))
}
