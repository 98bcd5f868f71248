//! Records one launch.

use std::rc::Rc;

use super::{Followed, Process};
use crate::job::OneOrMany;
use crate::job::format::Launch;
use crate::record::kernel::Kernel;
use crate::record::link::{Fate, Halt};
use crate::record::memory::{Completed, Indirection, Reach};
use crate::record::protocol::{Argument, Form, Handle};
use crate::record::{arguments, constants};

/// In OpenCL's order, and empty where the program gave none.
pub(super) struct Sizes {
    pub global: Vec<usize>,
    pub local: Vec<usize>,
    pub offset: Vec<usize>,
}

impl Process<'_> {
    /// Says whether the launch was recorded.
    pub(super) fn launch(
        &mut self,
        handle: Handle,
        context: Handle,
        given: &[Argument],
        sizes: Sizes,
    ) -> Result<bool, Halt> {
        if !self.shared.draft().admit() {
            return Ok(false);
        }
        let (short, kernel) = match self.kernels.insert(handle, Followed::LeftOut) {
            Some(Followed::Created(created)) => (
                created.short.clone(),
                Kernel::new(*created, &mut self.units).map(Rc::new),
            ),
            Some(Followed::Launched(kernel)) => (kernel.created.short.clone(), Ok(kernel)),
            Some(Followed::LeftOut) | None => return Ok(false),
        };
        let recorded = kernel.and_then(|kernel| {
            self.kernels
                .insert(handle, Followed::Launched(Rc::clone(&kernel)));
            self.record(&kernel, context, given, sizes)
        });
        match recorded {
            Err(Halt::Unrecordable(reason)) => {
                self.warn(format!("left out `{short}`: {reason}"));
                Ok(false)
            }
            recorded => recorded.map(|()| true),
        }
    }

    fn record(
        &mut self,
        kernel: &Kernel,
        context: Handle,
        given: &[Argument],
        sizes: Sizes,
    ) -> Result<(), Halt> {
        let mut arguments = arguments::decode(kernel, given, context, &mut self.memory)?;
        if arguments.has_stray_pointer {
            let short = &kernel.created.short;
            self.warn(format!("`{short}` was given a pointer to no device allocation, and the job lacks what it points to"));
        }
        let handler = arguments
            .handler
            .filter(|_| kernel.created.part.form == Form::Native);
        let emulated = handler
            .map(|handler| self.link.read(&self.memory.space.contents(handler.base)))
            .transpose()?;
        let launch = Launch {
            args: arguments.values,
            spec: constants::changed(kernel, emulated.as_deref())?,
            scratch: arguments.scratch,
            options: kernel.options(),
            ..sizes.into_launch(kernel)
        };
        let globals = self.read_globals(kernel, context)?;
        arguments
            .uses
            .extend(globals.iter().flat_map(|global| global.uses()));
        let writes = kernel.may(|access| access.writes_indirectly);
        let indirection = kernel
            .may(|access| access.loads_pointers)
            .then_some(Indirection { context, writes });
        let bytes = self.shared.draft().launch_bytes(kernel, &launch)
            + globals
                .iter()
                .map(|global| global.step_bytes())
                .sum::<usize>();
        let reach = self
            .memory
            .prepare(&mut self.link, arguments.uses, indirection, bytes)?;
        self.write_globals(globals)?;
        self.run(kernel, context, launch, &reach)
    }

    /// Lets the launch run, and makes it a step whether or not it finishes.
    fn run(
        &mut self,
        kernel: &Kernel,
        context: Handle,
        launch: Launch,
        reach: &Reach,
    ) -> Result<(), Halt> {
        let written = match self.link.run() {
            Fate::Refused => {
                return Err(Halt::Unrecordable("the driver refused the launch".into()));
            }
            Fate::Unfinished => Err(Halt::Done),
            Fate::Completed => self
                .collect_globals(kernel, context)
                .and_then(|()| self.memory.read_written(&mut self.link, reach)),
        };
        let Ok(written) = written else {
            self.shared.draft().add_launch(kernel, launch, false);
            return Err(Halt::Done);
        };
        let is_repeat = self.shared.draft().ends_with(kernel, &launch);
        self.memory.collect(
            written,
            reach,
            Completed {
                kernel,
                context,
                is_repeat,
            },
        )?;
        self.shared.draft().add_launch(kernel, launch, true);
        Ok(())
    }
}

impl Sizes {
    /// In SYCL's order, unless the driver chose a group size that matters: `range` would refuse that.
    fn into_launch(mut self, kernel: &Kernel) -> Launch {
        if self.offset.iter().all(|offset| *offset == 0) {
            self.offset.clear();
        }
        let ignores_groups = kernel
            .analysis
            .as_ref()
            .is_some_and(|(_, usage)| !usage.depends_on_group_size);
        let in_sycl_order = kernel.listed.is_some() && (ignores_groups || !self.local.is_empty());
        let [all, group, offset] = [self.global, self.local, self.offset].map(|mut sizes| {
            if in_sycl_order {
                sizes.reverse();
            }
            (!sizes.is_empty()).then_some(OneOrMany(sizes))
        });
        if in_sycl_order {
            Launch {
                range: all,
                group,
                offset,
                ..Launch::default()
            }
        } else {
            Launch {
                global: all,
                local: group,
                offset,
                ..Launch::default()
            }
        }
    }
}
