//! Programs, kernels and their arguments.

use std::ffi::c_char;

use super::{array, text};
use crate::driver::SUCCESS;
use crate::protocol::{Argument, Form, Handle, Notice};
use crate::session;
use crate::tracker::tracker;

hooks! {
    original, function;

    #[at(138)]
    fn clCreateProgramWithIL(context: Handle, code: *const u8, len: usize, status: usize) -> Handle {
        created(original(), Form::Spirv, array(code, len))
    }

    fn clCreateProgramWithILKHR(context: Handle, code: *const u8, len: usize, status: usize) -> Handle {
        created(original(), Form::Spirv, array(code, len))
    }

    #[at(27)]
    fn clCreateProgramWithBinary(
        context: Handle, count: u32, devices: usize, lens: *const usize, codes: *const *const u8,
        statuses: usize, status: usize,
    ) -> Handle {
        match original() {
            0 => 0,
            program => created(program, Form::Native, array(array(codes, 1)[0], array(lens, 1)[0])),
        }
    }

    #[at(26)]
    fn clCreateProgramWithSource(
        context: Handle, count: u32, parts: *const *const c_char, lens: *const usize, status: usize,
    ) -> Handle {
        let source = joined(array(parts, count as usize), array(lens, count as usize));
        created(original(), Form::Source, &source)
    }

    #[at(145)]
    fn clSetProgramSpecializationConstant(program: Handle, id: u32, len: usize, value: *const u8) -> i32 {
        let status = original();
        if status == SUCCESS {
            session::tell(|| Notice::Constant { program, id: id as usize, value: array(value, len).to_vec() });
        }
        status
    }

    #[at(30)]
    fn clBuildProgram(
        program: Handle, count: u32, devices: usize, options: *const c_char, callback: usize, data: usize,
    ) -> i32 {
        session::tell(|| Notice::Built { program, options: text(options) });
        original()
    }

    #[at(98)]
    fn clCompileProgram(
        program: Handle, count: u32, devices: usize, options: *const c_char, header_count: u32,
        headers: usize, header_names: usize, callback: usize, data: usize,
    ) -> i32 {
        session::tell(|| Notice::Built { program, options: text(options) });
        original()
    }

    #[at(99)]
    fn clLinkProgram(
        context: Handle, count: u32, devices: usize, options: usize, input_count: u32,
        inputs: *const Handle, callback: usize, data: usize, status: usize,
    ) -> Handle {
        let program = original();
        session::tell(|| Notice::Linked { program, inputs: array(inputs, input_count as usize).to_vec() });
        program
    }

    #[at(34)]
    fn clCreateKernel(program: Handle, name: usize, status: usize) -> Handle {
        announce(original())
    }

    #[at(35)]
    fn clCreateKernelsInProgram(program: Handle, room: u32, kernels: *const Handle, count: *const u32) -> i32 {
        let status = original();
        if status == SUCCESS {
            let count = array(count, 1).first().map_or(room, |count| room.min(*count));
            array(kernels, count as usize).iter().for_each(|kernel| _ = announce(*kernel));
        }
        status
    }

    #[at(137)]
    fn clCloneKernel(source: Handle, status: usize) -> Handle {
        let clone = announce(original());
        let mut tracker = tracker();
        for (index, argument) in tracker.kernels.get(&source).cloned().unwrap_or_default() {
            tracker.set_argument(clone, index, || argument);
        }
        clone
    }

    #[at(38)]
    fn clSetKernelArg(kernel: Handle, index: u32, len: usize, value: *const u8) -> i32 {
        set_argument(original(), kernel, index, || match array(value, len) {
            [] => Argument::Local { len },
            bytes => Argument::Value { bytes: bytes.to_vec() },
        })
    }

    #[at(134)]
    fn clSetKernelArgSVMPointer(kernel: Handle, index: u32, address: usize) -> i32 {
        set_argument(original(), kernel, index, || Argument::Pointer { address })
    }

    fn clSetKernelArgMemPointerINTEL(kernel: Handle, index: u32, address: usize) -> i32 {
        set_argument(original(), kernel, index, || Argument::Pointer { address })
    }
}

fn created(program: Handle, form: Form, code: &[u8]) -> Handle {
    if program != 0 {
        session::tell(|| Notice::Program {
            program,
            form,
            code: code.to_vec(),
            address: code.as_ptr() as usize,
            maps: std::fs::read("/proc/self/maps").unwrap_or_default(),
        });
    }
    program
}

/// The source text of `parts`. One without a length ends in a NUL.
fn joined(parts: &[*const c_char], lens: &[usize]) -> Vec<u8> {
    let part = |(index, &part): (usize, &*const c_char)| match lens.get(index) {
        None | Some(0) => text(part).into_bytes(),
        Some(&len) => array(part.cast::<u8>(), len).to_vec(),
    };
    parts.iter().enumerate().flat_map(part).collect()
}

/// The driver reuses handles, so what was known under this one is forgotten.
fn announce(kernel: Handle) -> Handle {
    let followed = kernel != 0 && session::follows(kernel);
    let kernels = &mut tracker().kernels;
    kernels.remove(&kernel);
    if followed {
        kernels.entry(kernel).or_default();
    }
    kernel
}

fn set_argument(
    status: i32,
    kernel: Handle,
    index: u32,
    argument: impl FnOnce() -> Argument,
) -> i32 {
    if status == SUCCESS {
        tracker().set_argument(kernel, index, argument);
    }
    status
}
