//! A backend that notes every driver call and can fail any of them.
//!
//! It passes calls on to the real driver, or answers them itself without computing anything.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use offload::opencl::*;

/// What a failed `enqueue` leaves in its event, as some drivers do.
const STRAY_EVENT: Handle = Handle(0xbad);

/// One call: the method of `Backend` (for `enqueue`, the command in lower case) and its arguments.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: &'static str,
    pub detail: String,
}

pub struct Recording {
    real: Option<Arc<Driver>>,
    info: DeviceInfo,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    calls: Vec<Call>,
    /// By call name: calls still to let through, calls then to fail, and with what.
    faults: HashMap<&'static str, (usize, usize, Status)>,
    delays: HashMap<&'static str, Duration>,
    live: HashSet<(&'static str, Handle)>,
    misuses: Vec<String>,
}

impl Recording {
    /// A backend with no driver behind it, whose one device looks like Intel's CPU.
    /// It gives a released handle to the next object of that sort.
    pub fn inert() -> Arc<Self> {
        let extensions = "cl_khr_fp64 cl_khr_fp16 cl_khr_il_program cl_intel_subgroups \
            cl_intel_unified_shared_memory cl_intel_devicelib_assert cl_khr_int64_base_atomics \
            cl_khr_int64_extended_atomics __opencl_c_generic_address_space";
        Self::inert_as(DeviceInfo {
            name: "Recording".into(),
            platform: "Intel(R) OpenCL".into(),
            version: "OpenCL 3.0".into(),
            c_version: "OpenCL C 3.0".into(),
            spirv_versions: (0..=4).map(|minor| format!("SPIR-V_1.{minor}")).collect(),
            extensions: extensions.split_whitespace().map(Into::into).collect(),
            sub_group_sizes: vec![4, 8, 16, 32, 64],
            compute_units: 2,
            max_group_size: 1024,
            max_group_sides: [1024; 3],
            local_memory: 1 << 15,
            global_memory: 1 << 32,
            max_allocation: 1 << 30,
            max_constant_memory: 1 << 16,
            max_parameter_size: 4096,
            alignment: 128,
            svm: true,
            ..DeviceInfo::default()
        })
    }

    pub fn inert_as(info: DeviceInfo) -> Arc<Self> {
        Arc::new(Self {
            real: None,
            info,
            state: Mutex::default(),
        })
    }

    /// A backend that passes every call that it does not fail on to the machine's driver.
    pub fn real() -> Arc<Self> {
        Arc::new(Self {
            real: Some(Driver::load().unwrap()),
            info: DeviceInfo::default(),
            state: Mutex::default(),
        })
    }

    /// Opens its first device.
    pub fn context(self: &Arc<Self>) -> Context {
        Context::new(&Device::all_of(self.clone()).unwrap()[0]).unwrap()
    }

    /// Fails the next `times` calls named `name`.
    pub fn fail(&self, name: &'static str, times: usize, status: Status) {
        self.fail_after(name, 0, times, status);
    }

    /// Lets `skip` calls named `name` through, then fails `times` of them.
    pub fn fail_after(&self, name: &'static str, skip: usize, times: usize, status: Status) {
        self.state().faults.insert(name, (skip, times, status));
    }

    /// Makes every call named `name` take this long, so that threads meet in it.
    pub fn delay(&self, name: &'static str, time: Duration) {
        self.state().delays.insert(name, time);
    }

    /// The calls so far, failed ones included.
    pub fn calls(&self) -> Vec<Call> {
        self.state().calls.clone()
    }

    pub fn count(&self, name: &str) -> usize {
        self.state()
            .calls
            .iter()
            .filter(|call| call.name == name)
            .count()
    }

    pub fn forget_calls(&self) {
        self.state().calls.clear();
    }

    /// How many objects of a sort (`program`, `kernel`, `event`, …) are not released.
    pub fn live(&self, sort: &str) -> usize {
        self.state()
            .live
            .iter()
            .filter(|(of, _)| *of == sort)
            .count()
    }

    /// Checks that every handle was released once, and none was used while it was not live.
    #[track_caller]
    pub fn assert_clean(&self) {
        let state = self.state();
        assert!(state.misuses.is_empty(), "misused: {:?}", state.misuses);
        assert!(state.live.is_empty(), "leaked: {:?}", state.live);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Notes a call that `uses` some objects, and gives the failure planned for it.
    fn note(
        &self,
        name: &'static str,
        detail: String,
        uses: &[(&'static str, Handle)],
    ) -> Result<()> {
        let delay = self.state().delays.get(name).copied();
        std::thread::sleep(delay.unwrap_or_default());
        let state = &mut *self.state();
        state.calls.push(Call { name, detail });
        let dead = uses.iter().filter(|used| !state.live.contains(used));
        state
            .misuses
            .extend(dead.map(|used| format!("{name} on {used:?}")));
        match state.faults.get_mut(name) {
            Some((skip @ 1.., _, _)) => *skip -= 1,
            Some((0, times @ 1.., status)) => {
                *times -= 1;
                return Err(Error::Call {
                    call: name,
                    status: *status,
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn pass<T: Default>(&self, call: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        self.real.as_deref().map_or_else(|| Ok(T::default()), call)
    }

    fn create(
        &self,
        sort: &'static str,
        call: impl FnOnce(&Driver) -> Result<Handle>,
    ) -> Result<Handle> {
        let made = self.real.as_deref().map(call).transpose()?;
        let live = &mut self.state().live;
        let mut spare = (1..)
            .map(|n| Handle(n << 32))
            .filter(|handle| !live.contains(&(sort, *handle)));
        let handle = made.or_else(|| spare.next()).unwrap();
        live.insert((sort, handle));
        Ok(handle)
    }
}

impl Backend for Recording {
    fn devices(&self) -> Result<Vec<(Handle, DeviceInfo)>> {
        self.note("devices", String::new(), &[])?;
        self.real.as_ref().map_or_else(
            || Ok(vec![(Handle(1), self.info.clone())]),
            |real| real.devices(),
        )
    }

    fn create_context(&self, device: Handle) -> Result<Handle> {
        self.note("create_context", String::new(), &[])?;
        self.create("context", |real| real.create_context(device))
    }

    fn create_program(&self, context: Handle, code: Code<'_>) -> Result<Handle> {
        let form = match code {
            Code::Spirv(_) => "spirv",
            Code::Source(_) => "source",
            Code::Binary(_) => "binary",
        };
        self.note("create_program", form.into(), &[("context", context)])?;
        self.create("program", |real| real.create_program(context, code))
    }

    fn set_constant(&self, program: Handle, id: u32, value: &[u8]) -> Result<()> {
        self.note(
            "set_constant",
            format!("{id} {value:?}"),
            &[("program", program)],
        )?;
        self.pass(|real| real.set_constant(program, id, value))
    }

    fn build_program(&self, program: Handle, options: &str) -> Result<()> {
        self.note("build_program", options.into(), &[("program", program)])?;
        self.pass(|real| real.build_program(program, options))
    }

    fn compile_program(&self, program: Handle, options: &str) -> Result<()> {
        self.note("compile_program", options.into(), &[("program", program)])?;
        self.pass(|real| real.compile_program(program, options))
    }

    fn link_programs(&self, context: Handle, objects: &[Handle], options: &str) -> Result<Handle> {
        let uses: Vec<_> = objects.iter().map(|object| ("program", *object)).collect();
        self.note("link_programs", options.into(), &uses)?;
        self.create("program", |real| {
            real.link_programs(context, objects, options)
        })
    }

    fn program_binary(&self, program: Handle) -> Result<Vec<u8>> {
        self.note("program_binary", String::new(), &[("program", program)])?;
        self.real
            .as_ref()
            .map_or_else(|| Ok(b"inert".into()), |real| real.program_binary(program))
    }

    fn kernel_names(&self, program: Handle) -> Result<Vec<String>> {
        self.note("kernel_names", String::new(), &[("program", program)])?;
        self.pass(|real| real.kernel_names(program))
    }

    fn create_kernel(&self, program: Handle, name: &str) -> Result<(Handle, KernelLimits)> {
        self.note("create_kernel", name.into(), &[("program", program)])?;
        let mut limits = KernelLimits {
            parameters: 0,
            max_group_size: self.info.max_group_size,
            group_multiple: 1,
            required_group: None,
            local_memory: 0,
        };
        let kernel = self.create("kernel", |real| {
            let kernel;
            (kernel, limits) = real.create_kernel(program, name)?;
            Ok(kernel)
        })?;
        Ok((kernel, limits))
    }

    fn kernel_parameter(&self, kernel: Handle, index: usize) -> Result<Parameter> {
        self.note("kernel_parameter", index.to_string(), &[("kernel", kernel)])?;
        let real = self.real.as_ref().ok_or(Error::Unsupported("parameters"))?;
        real.kernel_parameter(kernel, index)
    }

    fn set_argument(
        &self,
        context: Handle,
        kernel: Handle,
        index: usize,
        value: RawArgument<'_>,
    ) -> Result<()> {
        self.note(
            "set_argument",
            format!("{index} {value:?}"),
            &[("kernel", kernel)],
        )?;
        self.pass(|real| real.set_argument(context, kernel, index, value))
    }

    fn set_reach(&self, kernel: Handle, reach: &Reach) -> Result<()> {
        self.note(
            "set_reach",
            reach.memory.len().to_string(),
            &[("kernel", kernel)],
        )?;
        self.pass(|real| real.set_reach(kernel, reach))
    }

    fn allocate(&self, context: Handle, kind: MemoryKind, len: usize) -> Result<Handle> {
        self.note(
            "allocate",
            format!("{kind:?} {len}"),
            &[("context", context)],
        )?;
        self.create("memory", |real| real.allocate(context, kind, len))
    }

    fn sub_buffer(&self, buffer: Handle, offset: usize, len: usize) -> Result<Handle> {
        self.note(
            "sub_buffer",
            format!("{offset} {len}"),
            &[("memory", buffer)],
        )?;
        self.create("memory", |real| real.sub_buffer(buffer, offset, len))
    }

    fn create_queue(&self, context: Handle, timed: bool) -> Result<Handle> {
        self.note("create_queue", String::new(), &[("context", context)])?;
        self.create("queue", |real| real.create_queue(context, timed))
    }

    fn enqueue(
        &self,
        context: Handle,
        queue: Handle,
        command: Command<'_>,
        after: &[Handle],
        event: Option<&mut Handle>,
    ) -> Result<()> {
        let mut uses = vec![("queue", queue)];
        uses.extend(after.iter().map(|event| ("event", *event)));
        let name = match command {
            Command::Launch { kernel, .. } => {
                uses.push(("kernel", kernel));
                "launch"
            }
            Command::Copy { .. } => "copy",
            Command::Fill { .. } => "fill",
            Command::Write { .. } => "write",
            Command::Read { .. } => "read",
            Command::WriteGlobal { .. } => "write_global",
            Command::ReadGlobal { .. } => "read_global",
            Command::Barrier => "barrier",
        };
        let noted = self.note(name, format!("{queue:?} after {}", after.len()), &uses);
        let Some(event) = event else {
            return noted.and_then(|()| {
                self.pass(|real| real.enqueue(context, queue, command, after, None))
            });
        };
        *event = STRAY_EVENT;
        noted?;
        *event = self.create("event", |real| {
            let mut made = Handle::default();
            real.enqueue(context, queue, command, after, Some(&mut made))
                .map(|()| made)
        })?;
        Ok(())
    }

    fn flush(&self, queue: Handle) -> Result<()> {
        self.note("flush", String::new(), &[("queue", queue)])?;
        self.pass(|real| real.flush(queue))
    }

    fn finish(&self, queue: Handle) -> Result<()> {
        self.note("finish", String::new(), &[("queue", queue)])?;
        self.pass(|real| real.finish(queue))
    }

    fn wait(&self, event: Handle) -> Result<()> {
        self.note("wait", String::new(), &[("event", event)])?;
        self.pass(|real| real.wait(event))
    }

    fn event_state(&self, event: Handle) -> Result<EventState> {
        self.note("event_state", String::new(), &[("event", event)])?;
        self.real
            .as_ref()
            .map_or(Ok(EventState::Complete), |real| real.event_state(event))
    }

    fn event_times(&self, event: Handle) -> Result<(u64, u64)> {
        self.note("event_times", String::new(), &[("event", event)])?;
        self.pass(|real| real.event_times(event))
    }

    fn release(&self, object: Object) -> Result<()> {
        let released = match object {
            Object::Context(handle) => ("context", handle),
            Object::Queue(handle) => ("queue", handle),
            Object::Program(handle) => ("program", handle),
            Object::Kernel(handle) => ("kernel", handle),
            Object::Event(handle) => ("event", handle),
            Object::Memory { memory, .. } => ("memory", memory),
        };
        let noted = self.note("release", released.0.into(), &[released]);
        self.state().live.remove(&released);
        self.pass(|real| real.release(object)).and(noted)
    }
}
