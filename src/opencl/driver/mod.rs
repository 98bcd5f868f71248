//! The real backend: the machine's OpenCL loader, opened at run time.

/// Calls a loader function, giving its result or the error that the loader lacks it.
macro_rules! call {
    ($driver:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $driver.api.$function($($argument),*).ok_or($crate::opencl::Error::Unsupported(stringify!($function)))
    };
}

/// Calls a loader function that returns a status.
macro_rules! checked {
    ($driver:expr, $function:ident($($argument:expr),* $(,)?)) => {
        call!($driver, $function($($argument),*))
            .and_then(|status| $crate::opencl::driver::check(stringify!($function), status))
    };
}

/// Calls a loader function that returns a new object, and a status through its last parameter.
macro_rules! created {
    ($driver:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let mut status = 0;
        call!($driver, $function($($argument,)* &raw mut status)).and_then(|object| {
            $crate::opencl::driver::check(stringify!($function), status)?;
            Ok($crate::opencl::Handle(object as usize))
        })
    }};
}

/// Reads a `clGet…Info` value of any length as a `Vec` of the type that the caller asks for.
macro_rules! queried {
    ($driver:expr, $function:ident($($argument:expr),*)) => {
        $crate::opencl::driver::query(|len, into, needed| {
            checked!($driver, $function($($argument,)* len, into, needed))
        })
    };
}

mod commands;
mod intel;
mod programs;
mod survey;

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::{Arc, PoisonError, RwLock};

use bytemuck::Pod;
use cl3::{command_queue, event, kernel, memory};
use rustc_hash::FxHashMap;

use super::{
    Backend, Code, Command, DeviceInfo, Error, EventState, Handle, KernelLimits, MemoryKind,
    Object, Parameter, RawArgument, Reach, Result, Status,
};

/// The machine's OpenCL drivers.
pub struct Driver {
    api: &'static cl3::OpenClRuntime,
    /// What each open context was made for.
    contexts: RwLock<FxHashMap<Handle, Opened>>,
}

#[derive(Clone, Copy)]
struct Opened {
    device: Handle,
    intel: intel::Functions,
}

impl Driver {
    /// Opens `libOpenCL.so.1`.
    pub fn load() -> Result<Arc<Self>> {
        let api = cl3::load_library()
            .as_ref()
            .map_err(|error| Error::NoDriver(error.to_string()))?;
        Ok(Arc::new(Self {
            api,
            contexts: RwLock::default(),
        }))
    }

    fn opened(&self, context: Handle) -> Opened {
        self.contexts.read().unwrap_or_else(PoisonError::into_inner)[&context]
    }
}

impl Backend for Driver {
    fn devices(&self) -> Result<Vec<(Handle, DeviceInfo)>> {
        self.survey()
    }

    fn create_context(&self, device: Handle) -> Result<Handle> {
        let platform = self.platform_of(device)?;
        let properties = [cl3::context::CL_CONTEXT_PLATFORM, platform.0 as isize, 0];
        let context = created!(
            self,
            clCreateContext(properties.as_ptr(), 1, &device.raw(), None, null_mut())
        )?;
        let opened = Opened {
            device,
            intel: intel::Functions::find(self, platform),
        };
        self.contexts
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(context, opened);
        Ok(context)
    }

    fn create_program(&self, context: Handle, code: Code<'_>) -> Result<Handle> {
        self.program_from(context, code)
    }

    fn set_constant(&self, program: Handle, id: u32, value: &[u8]) -> Result<()> {
        checked!(
            self,
            clSetProgramSpecializationConstant(
                program.raw(),
                id,
                value.len(),
                value.as_ptr().cast()
            )
        )
    }

    fn build_program(&self, program: Handle, options: &str) -> Result<()> {
        let options = c_string(options)?;
        checked!(
            self,
            clBuildProgram(program.raw(), 0, null(), options.as_ptr(), None, null_mut())
        )
        .map_err(|error| self.with_log(error, program))
    }

    fn compile_program(&self, program: Handle, options: &str) -> Result<()> {
        let options = c_string(options)?;
        checked!(
            self,
            clCompileProgram(
                program.raw(),
                0,
                null(),
                options.as_ptr(),
                0,
                null(),
                null(),
                None,
                null_mut()
            )
        )
        .map_err(|error| self.with_log(error, program))
    }

    fn link_programs(&self, context: Handle, objects: &[Handle], options: &str) -> Result<Handle> {
        self.link(context, objects, options)
    }

    fn program_binary(&self, program: Handle) -> Result<Vec<u8>> {
        self.binary_of(program)
    }

    fn kernel_names(&self, program: Handle) -> Result<Vec<String>> {
        let names = text(queried!(
            self,
            clGetProgramInfo(program.raw(), cl3::program::CL_PROGRAM_KERNEL_NAMES)
        )?);
        Ok(names.split_terminator(';').map(str::to_owned).collect())
    }

    fn create_kernel(&self, program: Handle, name: &str) -> Result<(Handle, KernelLimits)> {
        let name = c_string(name)?;
        let kernel = created!(self, clCreateKernel(program.raw(), name.as_ptr()))?;
        match self.limits_of(kernel, program) {
            Ok(limits) => Ok((kernel, limits)),
            Err(error) => self.release(Object::Kernel(kernel)).and(Err(error)),
        }
    }

    fn kernel_parameter(&self, kernel: Handle, index: usize) -> Result<Parameter> {
        let info = |name| queried!(self, clGetKernelArgInfo(kernel.raw(), index as u32, name));
        let local = kernel::CL_KERNEL_ARG_ADDRESS_LOCAL.to_ne_bytes();
        Ok(Parameter {
            name: text(info(kernel::CL_KERNEL_ARG_NAME)?),
            type_name: text(info(kernel::CL_KERNEL_ARG_TYPE_NAME)?),
            local: info(kernel::CL_KERNEL_ARG_ADDRESS_QUALIFIER)? == local,
        })
    }

    fn set_argument(
        &self,
        context: Handle,
        kernel: Handle,
        index: usize,
        value: RawArgument<'_>,
    ) -> Result<()> {
        let (kernel, index) = (kernel.raw(), index as u32);
        let set =
            |len, value: *const c_void| checked!(self, clSetKernelArg(kernel, index, len, value));
        let set_buffer = |buffer: Handle| set(size_of::<usize>(), (&raw const buffer.0).cast());
        match value {
            RawArgument::Bytes(bytes) => set(bytes.len(), bytes.as_ptr().cast()),
            RawArgument::Local(len) => set(len, null()),
            RawArgument::Null => set_buffer(Handle(0)),
            RawArgument::Pointer(place) => match place.kind {
                MemoryKind::Buffer => set_buffer(place.memory),
                MemoryKind::Svm => checked!(
                    self,
                    clSetKernelArgSVMPointer(kernel, index, place.address())
                ),
                MemoryKind::Usm => {
                    self.opened(context)
                        .intel
                        .set_pointer(kernel, index, place.address())
                }
            },
        }
    }

    fn set_reach(&self, kernel: Handle, reach: &Reach) -> Result<()> {
        let set = |name, value: &[u8]| {
            checked!(
                self,
                clSetKernelExecInfo(kernel.raw(), name, value.len(), value.as_ptr().cast())
            )
        };
        match reach.kind {
            MemoryKind::Usm => set(
                intel::INDIRECT_DEVICE_ACCESS,
                &u32::from(!reach.memory.is_empty()).to_ne_bytes(),
            ),
            // Before OpenCL 3.0.17 an empty list is an error, so the last one stays.
            MemoryKind::Svm if !reach.memory.is_empty() => {
                let addresses: Vec<usize> = reach.memory.iter().map(|memory| memory.0).collect();
                set(
                    kernel::CL_KERNEL_EXEC_INFO_SVM_PTRS,
                    bytemuck::cast_slice(&addresses),
                )
            }
            MemoryKind::Svm | MemoryKind::Buffer => Ok(()),
        }
    }

    fn allocate(&self, context: Handle, kind: MemoryKind, len: usize) -> Result<Handle> {
        const FLAGS: u64 = memory::CL_MEM_READ_WRITE;
        match kind {
            MemoryKind::Buffer => {
                created!(self, clCreateBuffer(context.raw(), FLAGS, len, null_mut()))
            }
            MemoryKind::Svm => {
                match call!(self, clSVMAlloc(context.raw(), FLAGS, len, 0))? as usize {
                    0 => Err(Error::Call {
                        call: "clSVMAlloc",
                        status: Status::OUT_OF_DEVICE_MEMORY,
                    }),
                    address => Ok(Handle(address)),
                }
            }
            MemoryKind::Usm => {
                let opened = self.opened(context);
                opened.intel.allocate(context, opened.device, len)
            }
        }
    }

    fn sub_buffer(&self, buffer: Handle, offset: usize, len: usize) -> Result<Handle> {
        let region = [offset, len];
        created!(
            self,
            clCreateSubBuffer(
                buffer.raw(),
                0,
                memory::CL_BUFFER_CREATE_TYPE_REGION,
                region.as_ptr().cast()
            )
        )
    }

    fn create_queue(&self, context: Handle, timed: bool) -> Result<Handle> {
        let properties = if timed {
            command_queue::CL_QUEUE_PROFILING_ENABLE
        } else {
            0
        };
        // The form with a property list does not exist in OpenCL 1.2.
        created!(
            self,
            clCreateCommandQueue(context.raw(), self.opened(context).device.raw(), properties)
        )
    }

    fn enqueue(
        &self,
        context: Handle,
        queue: Handle,
        command: Command<'_>,
        after: &[Handle],
        event: Option<&mut Handle>,
    ) -> Result<()> {
        self.submit(context, commands::Order::new(queue, after, event), command)
    }

    fn flush(&self, queue: Handle) -> Result<()> {
        checked!(self, clFlush(queue.raw()))
    }

    fn finish(&self, queue: Handle) -> Result<()> {
        checked!(self, clFinish(queue.raw()))
    }

    fn wait(&self, event: Handle) -> Result<()> {
        checked!(self, clWaitForEvents(1, &event.raw()))
    }

    fn event_state(&self, event: Handle) -> Result<EventState> {
        let state: Vec<i32> = queried!(
            self,
            clGetEventInfo(event.raw(), event::CL_EVENT_COMMAND_EXECUTION_STATUS)
        )?;
        Ok(match first(state) {
            event::CL_COMPLETE => EventState::Complete,
            code @ ..0 => EventState::Failed(Status(code)),
            _ => EventState::Pending,
        })
    }

    fn event_times(&self, event: Handle) -> Result<(u64, u64)> {
        let time = |name| queried!(self, clGetEventProfilingInfo(event.raw(), name)).map(first);
        Ok((
            time(event::CL_PROFILING_COMMAND_START)?,
            time(event::CL_PROFILING_COMMAND_END)?,
        ))
    }

    fn release(&self, object: Object) -> Result<()> {
        match object {
            Object::Context(context) => {
                self.contexts
                    .write()
                    .unwrap_or_else(PoisonError::into_inner)
                    .remove(&context);
                checked!(self, clReleaseContext(context.raw()))
            }
            Object::Queue(queue) => checked!(self, clReleaseCommandQueue(queue.raw())),
            Object::Program(program) => checked!(self, clReleaseProgram(program.raw())),
            Object::Kernel(kernel) => checked!(self, clReleaseKernel(kernel.raw())),
            Object::Event(event) => checked!(self, clReleaseEvent(event.raw())),
            Object::Memory {
                context,
                kind,
                memory,
            } => match kind {
                MemoryKind::Buffer => checked!(self, clReleaseMemObject(memory.raw())),
                MemoryKind::Svm => call!(self, clSVMFree(context.raw(), memory.raw())),
                MemoryKind::Usm => self.opened(context).intel.free(context, memory),
            },
        }
    }
}

impl Handle {
    fn raw(self) -> *mut c_void {
        self.0 as *mut c_void
    }
}

impl super::Place {
    fn address(self) -> *mut c_void {
        (self.memory.0 + self.offset) as *mut c_void
    }
}

fn check(call: &'static str, status: i32) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(Error::Call {
            call,
            status: Status(status),
        }),
    }
}

/// Asks `get` for a value's length, then for the value.
fn query<T: Pod>(get: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<Vec<T>> {
    let mut len = 0;
    get(0, null_mut(), &raw mut len)?;
    let mut value = vec![T::zeroed(); len.div_ceil(size_of::<T>())];
    if len != 0 {
        get(len, value.as_mut_ptr().cast(), null_mut())?;
    }
    Ok(value)
}

fn first<T: Pod>(values: Vec<T>) -> T {
    values.first().copied().unwrap_or_else(T::zeroed)
}

/// A driver's string, up to its NUL.
fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Nul)
}
