//! The driver calls that make programs and ask about them.

use std::ptr::null_mut;

use cl3::{kernel, program};

use super::{Driver, c_string, check, first, text};
use crate::opencl::{Backend, Code, Error, Handle, KernelLimits, Object, Result};

impl Driver {
    pub(super) fn program_from(&self, context: Handle, code: Code<'_>) -> Result<Handle> {
        let raw = context.raw();
        match code {
            Code::Spirv(module) => created!(
                self,
                clCreateProgramWithIL(raw, module.as_ptr().cast(), module.len())
            ),
            Code::Source(source) => {
                // A length of 0 would mean "up to a NUL".
                let source = if source.is_empty() { "\n" } else { source };
                created!(
                    self,
                    clCreateProgramWithSource(raw, 1, &source.as_ptr().cast(), &source.len())
                )
            }
            Code::Binary(binary) => {
                let device = self.opened(context).device.raw();
                created!(
                    self,
                    clCreateProgramWithBinary(
                        raw,
                        1,
                        &device,
                        &binary.len(),
                        &binary.as_ptr(),
                        null_mut()
                    )
                )
            }
        }
    }

    pub(super) fn link(
        &self,
        context: Handle,
        objects: &[Handle],
        options: &str,
    ) -> Result<Handle> {
        let (options, device) = (c_string(options)?, self.opened(context).device.raw());
        let (count, objects) = (objects.len() as u32, objects.as_ptr().cast());
        let mut status = 0;
        let linked = call!(
            self,
            clLinkProgram(
                context.raw(),
                1,
                &device,
                options.as_ptr(),
                count,
                objects,
                None,
                null_mut(),
                &raw mut status
            )
        )?;
        let linked = Handle(linked as usize);
        match check("clLinkProgram", status) {
            Ok(()) => Ok(linked),
            // A link that began and failed still makes a program, which holds the log.
            Err(error) if linked.0 != 0 => {
                let error = self.with_log(error, linked);
                let _ = self.release(Object::Program(linked));
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    /// Adds `program`'s build log to `error`.
    pub(super) fn with_log(&self, error: Error, program: Handle) -> Error {
        let Error::Call { call, status } = error else {
            return error;
        };
        let log = self.device_of(program).and_then(|device| {
            queried!(
                self,
                clGetProgramBuildInfo(program.raw(), device.raw(), program::CL_PROGRAM_BUILD_LOG)
            )
        });
        Error::Build {
            call,
            status,
            log: log.map(text).unwrap_or_default(),
        }
    }

    pub(super) fn binary_of(&self, program: Handle) -> Result<Vec<u8>> {
        let len: usize = first(queried!(
            self,
            clGetProgramInfo(program.raw(), program::CL_PROGRAM_BINARY_SIZES)
        )?);
        let mut binary = vec![0u8; len];
        let mut targets = [binary.as_mut_ptr()];
        let (size, into) = (size_of_val(&targets), targets.as_mut_ptr().cast());
        checked!(
            self,
            clGetProgramInfo(
                program.raw(),
                program::CL_PROGRAM_BINARIES,
                size,
                into,
                null_mut()
            )
        )?;
        Ok(binary)
    }

    pub(super) fn limits_of(&self, kernel: Handle, program: Handle) -> Result<KernelLimits> {
        let device = self.device_of(program)?.raw();
        let sizes = |name| -> Result<Vec<usize>> {
            queried!(self, clGetKernelWorkGroupInfo(kernel.raw(), device, name))
        };
        let parameters: u32 = first(queried!(
            self,
            clGetKernelInfo(kernel.raw(), kernel::CL_KERNEL_NUM_ARGS)
        )?);
        let required =
            <[usize; 3]>::try_from(sizes(kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?).ok();
        Ok(KernelLimits {
            parameters: parameters as usize,
            max_group_size: first(sizes(kernel::CL_KERNEL_WORK_GROUP_SIZE)?),
            group_multiple: first(sizes(kernel::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?),
            required_group: required.filter(|sides| !sides.contains(&0)),
            local_memory: first(sizes(kernel::CL_KERNEL_LOCAL_MEM_SIZE)?),
        })
    }

    fn device_of(&self, program: Handle) -> Result<Handle> {
        queried!(
            self,
            clGetProgramInfo(program.raw(), program::CL_PROGRAM_DEVICES)
        )
        .map(first)
        .map(Handle)
    }
}
