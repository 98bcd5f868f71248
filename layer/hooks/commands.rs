//! Queues and what is enqueued on them.
//!
//! Writes from the host need no hook: the recorder finds them by comparing memory.

use super::array;
use crate::driver::SUCCESS;
use crate::protocol::{Handle, Notice, Place};
use crate::session::{self, Order};
use crate::tracker::tracker;

type Events = *const Handle;

hooks! {
    original, function;

    #[at(9)]
    fn clCreateCommandQueue(context: Handle, device: Handle, properties: u64, status: usize) -> Handle {
        let queue = original();
        tracker().retain_queue(queue);
        queue
    }

    #[at(123)]
    fn clCreateCommandQueueWithProperties(context: Handle, device: Handle, properties: usize, status: usize) -> Handle {
        let queue = original();
        tracker().retain_queue(queue);
        queue
    }

    #[at(10)]
    fn clRetainCommandQueue(queue: Handle) -> i32 {
        tracker().retain_queue(queue);
        original()
    }

    #[at(11)]
    fn clReleaseCommandQueue(queue: Handle) -> i32 {
        tracker().release_queue(queue);
        original()
    }

    #[at(84)]
    fn clCreateUserEvent(context: Handle, status: usize) -> Handle {
        let event = original();
        tracker().unset_user_events += usize::from(event != 0);
        event
    }

    #[at(85)]
    fn clSetUserEventStatus(event: Handle, value: i32) -> i32 {
        let status = original();
        tracker().unset_user_events -= usize::from(status == SUCCESS);
        status
    }

    #[at(59)]
    fn clEnqueueNDRangeKernel(
        queue: Handle, kernel: Handle, dimensions: u32, offset: *const usize, global: *const usize,
        local: *const usize, count: u32, after: Events, event: usize,
    ) -> i32 {
        let sizes = [global, local, offset].map(|sizes| array(sizes, dimensions as usize));
        launch(order(queue, count, after), kernel, sizes, original)
    }

    #[at(60)]
    fn clEnqueueTask(queue: Handle, kernel: Handle, count: u32, after: Events, event: usize) -> i32 {
        launch(order(queue, count, after), kernel, [&[1], &[1], &[]], original)
    }

    #[at(50)]
    fn clEnqueueCopyBuffer(
        queue: Handle, from: Handle, to: Handle, from_offset: usize, to_offset: usize, len: usize,
        count: u32, after: Events, event: usize,
    ) -> i32 {
        let from = Place::Buffer { handle: from, offset: from_offset };
        let to = Place::Buffer { handle: to, offset: to_offset };
        transfer(order(queue, count, after), || Notice::Copy { from, to, len }, original)
    }

    #[at(129)]
    fn clEnqueueSVMMemcpy(
        queue: Handle, blocking: u32, to: usize, from: usize, len: usize, count: u32, after: Events, event: usize,
    ) -> i32 {
        transfer(order(queue, count, after), || copy(from, to, len), original)
    }

    fn clEnqueueMemcpyINTEL(
        queue: Handle, blocking: u32, to: usize, from: usize, len: usize, count: u32, after: Events, event: usize,
    ) -> i32 {
        transfer(order(queue, count, after), || copy(from, to, len), original)
    }

    #[at(102)]
    fn clEnqueueFillBuffer(
        queue: Handle, handle: Handle, pattern: *const u8, pattern_len: usize, offset: usize, len: usize,
        count: u32, after: Events, event: usize,
    ) -> i32 {
        let to = Place::Buffer { handle, offset };
        transfer(order(queue, count, after), || fill(to, array(pattern, pattern_len), len), original)
    }

    #[at(130)]
    fn clEnqueueSVMMemFill(
        queue: Handle, address: usize, pattern: *const u8, pattern_len: usize, len: usize,
        count: u32, after: Events, event: usize,
    ) -> i32 {
        let to = Place::Address { address };
        transfer(order(queue, count, after), || fill(to, array(pattern, pattern_len), len), original)
    }

    fn clEnqueueMemFillINTEL(
        queue: Handle, address: usize, pattern: *const u8, pattern_len: usize, len: usize,
        count: u32, after: Events, event: usize,
    ) -> i32 {
        let to = Place::Address { address };
        transfer(order(queue, count, after), || fill(to, array(pattern, pattern_len), len), original)
    }

    #[at(48)]
    fn clEnqueueReadBuffer(
        queue: Handle, handle: Handle, blocking: u32, offset: usize, len: usize, to: usize,
        count: u32, after: Events, event: usize,
    ) -> i32 {
        observed(handle);
        original()
    }

    #[at(56)]
    fn clEnqueueMapBuffer(
        queue: Handle, handle: Handle, blocking: u32, flags: u64, offset: usize, len: usize,
        count: u32, after: Events, event: usize, status: usize,
    ) -> usize {
        observed(handle);
        original()
    }
}

fn order<'call>(queue: Handle, count: u32, after: Events) -> Order<'call> {
    Order {
        queue,
        after: array(after, count as usize),
    }
}

fn copy(from: usize, to: usize, len: usize) -> Notice {
    let [from, to] = [from, to].map(|address| Place::Address { address });
    Notice::Copy { from, to, len }
}

fn fill(to: Place, pattern: &[u8], len: usize) -> Notice {
    Notice::Fill {
        to,
        pattern: pattern.to_vec(),
        len,
    }
}

fn launch(order: Order, kernel: Handle, sizes: [&[usize]; 3], enqueue: impl Fn() -> i32) -> i32 {
    let (arguments, gated) = {
        let tracker = tracker();
        (
            tracker.kernels.get(&kernel).cloned(),
            tracker.unset_user_events > 0,
        )
    };
    match arguments {
        Some(_) if gated => session::tell(|| Notice::Gated),
        Some(arguments) => {
            let [global, local, offset] = sizes.map(<[usize]>::to_vec);
            let arguments = arguments.into_values().collect();
            return session::offer(
                order,
                |queue| Notice::Launch {
                    kernel,
                    context: queue.context(),
                    arguments,
                    global,
                    local,
                    offset,
                },
                enqueue,
            );
        }
        None => {}
    }
    session::between_commands(|| tracker().following = false);
    enqueue()
}

fn transfer(order: Order, notice: impl FnOnce() -> Notice, enqueue: impl Fn() -> i32) -> i32 {
    if following() {
        session::offer(order, |_| notice(), enqueue)
    } else {
        enqueue()
    }
}

fn observed(handle: Handle) {
    if following() {
        session::tell(|| Notice::Observed {
            at: Place::Buffer { handle, offset: 0 },
        });
    }
}

fn following() -> bool {
    session::between_commands(|| {
        let tracker = tracker();
        tracker.following && tracker.unset_user_events == 0
    })
}
