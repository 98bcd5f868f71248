//! The scheduler's guarantees, against the recording backend and on the real driver.

use std::sync::Arc;

use offload::opencl::{Argument, Code, Context, Kernel, NdRange, Program, Status};
use offload::schedule::*;

use crate::support::recording::Recording;

const ITEMS: usize = 64;
const LEN: usize = ITEMS * 4;

/// Two kernels that do the same, slowly enough that a missing dependency shows.
const SOURCE: &str = "
    #define MIX(name) kernel void name(global uint *out, global const uint *in, uint rounds) { \\
        uint value = out[get_global_id(0)]; \\
        for (uint i = 0; i < rounds; ++i) value = (value ^ value >> 7) * 31 + 1; \\
        out[get_global_id(0)] = value + in[get_global_id(0)]; }
    MIX(first) MIX(second)";

fn mix(out: u32, input: u32, rounds: u32) -> u32 {
    let round = |value: u32, _| (value ^ value >> 7).wrapping_mul(31).wrapping_add(1);
    (0..rounds).fold(out, round).wrapping_add(input)
}

struct Rig {
    scheduler: Scheduler,
    kernels: [Kernel; 2],
}

impl Rig {
    fn new(backend: &Arc<Recording>) -> Self {
        let context = backend.context();
        Self::with(&context, &kernels(&context), unguarded())
    }

    fn with(context: &Context, kernels: &[Kernel; 2], settings: Settings) -> Self {
        Self {
            scheduler: Scheduler::new(context, settings).unwrap(),
            kernels: kernels.clone(),
        }
    }

    fn buffers<const N: usize>(&mut self) -> [Resource; N] {
        let buffers =
            std::array::from_fn(|index| self.scheduler.buffer(&format!("b{index}"), LEN).unwrap());
        for buffer in buffers {
            self.scheduler
                .submit(&label("zero"), Task::Fill(whole(buffer), &[0]))
                .unwrap();
        }
        assert_eq!(self.scheduler.wait(), []);
        buffers
    }

    fn launch(&mut self, kernel: usize, out: Resource, input: Resource, rounds: u32) -> Launch {
        let mut pointer = |buffer| Argument::Pointer(self.scheduler.pointer(buffer, 0).unwrap());
        Launch {
            kernel: self.kernels[kernel].clone(),
            arguments: vec![
                pointer(out),
                pointer(input),
                Argument::bytes(&rounds.to_le_bytes()),
            ],
            reach: None,
            range: NdRange::linear(ITEMS),
            accesses: vec![out.write(), input.read()],
        }
    }

    fn mix(&mut self, name: &str, out: Resource, input: Resource) -> Result<(), Error> {
        let launch = self.launch(0, out, input, 1);
        self.scheduler.submit(&label(name), Task::Launch(&launch))
    }
}

/// The inert backend has no memory, so guards would never read back intact.
fn unguarded() -> Settings {
    Settings {
        guards: false,
        ..Settings::default()
    }
}

fn kernels(context: &Context) -> [Kernel; 2] {
    let program = Program::new(context, Code::Source(SOURCE)).unwrap();
    program.build("").unwrap();
    ["first", "second"].map(|name| program.kernel(name).unwrap())
}

fn label(name: &str) -> Label {
    Label::new(0, name)
}

fn whole(buffer: Resource) -> Span {
    Span {
        buffer,
        offset: 0,
        len: LEN,
    }
}

/// Runs `test` without a driver and with one, and checks that it leaves no handle behind.
fn on_both_backends(test: impl Fn(&Arc<Recording>, Rig)) {
    for backend in [Recording::inert(), Recording::real()] {
        test(&backend, Rig::new(&backend));
        backend.assert_clean();
    }
}

fn device(id: u64) -> Node {
    Node {
        id,
        runs: Runs::Queue(0),
    }
}

#[test]
fn device_leaves_past_the_bound_become_dependencies() {
    let mut leaves = Leaves::new(Leaves::CAPACITY);
    let overflow: Vec<_> = (0..16).filter_map(|id| leaves.push(device(id))).collect();
    assert_eq!(overflow, Vec::from_iter((0..8).map(device)));
    assert_eq!(
        leaves.device().collect::<Vec<_>>(),
        Vec::from_iter((8..16).map(device))
    );
}

#[test]
fn host_accesses_are_kept_apart_and_unbounded() {
    let mut leaves = Leaves::new(Leaves::CAPACITY);
    for id in 0..32 {
        let _ = leaves.push(if id % 2 == 0 {
            device(id)
        } else {
            Node {
                id,
                runs: Runs::Host,
            }
        });
    }
    assert_eq!((leaves.device().len(), leaves.host().len()), (8, 16));
}

#[test]
fn removing_a_command_counts_how_often_it_was_a_leaf() {
    let mut leaves = Leaves::new(Leaves::CAPACITY);
    for id in [1, 2, 2, 3] {
        assert_eq!(leaves.push(device(id)), None);
    }
    assert_eq!([2, 2, 3].map(|id| leaves.remove(device(id))), [2, 0, 1]);
}

#[test]
fn leaves_stay_bounded_and_finished_commands_are_freed() {
    on_both_backends(|backend, mut rig| {
        let [input, out] = rig.buffers();
        for _ in 0..100 {
            rig.mix("mix", out, input).unwrap();
        }
        assert_eq!(rig.scheduler.leaves(), Leaves::CAPACITY + 1);
        assert_eq!(rig.scheduler.wait(), []);
        assert_eq!((rig.scheduler.leaves(), backend.live("event")), (0, 0));
    });
}

#[test]
fn a_command_behind_a_failed_one_is_skipped_and_others_run() {
    on_both_backends(|backend, mut rig| {
        let [input, broken, later, last, apart] = rig.buffers();
        backend.forget_calls();
        backend.fail("launch", 1, Status::OUT_OF_RESOURCES);
        assert!(matches!(
            rig.mix("culprit", broken, input),
            Err(Error::Failed { .. })
        ));
        let skipped = |name| {
            Err(Error::Skipped {
                command: label(name),
                dependency: label("culprit"),
            })
        };
        assert_eq!(rig.mix("reader", later, broken), skipped("reader"));
        assert_eq!(
            rig.mix("reader's reader", last, later),
            skipped("reader's reader")
        );
        assert_eq!(backend.count("launch"), 1);
        for _ in 0..2 * Leaves::CAPACITY {
            rig.mix("independent", apart, input).unwrap();
        }
        assert_eq!(rig.mix("overwriter", input, apart), skipped("overwriter"));
        assert_eq!(rig.scheduler.wait(), []);
        rig.scheduler.forget_failures();
        rig.mix("retry", broken, input).unwrap();
    });
}

#[test]
fn a_failed_launch_is_an_error_from_the_submit_only() {
    on_both_backends(|backend, mut rig| {
        let [input, out] = rig.buffers();
        backend.fail("launch", 1, Status::OUT_OF_RESOURCES);
        let error = rig.mix("mix", out, input).unwrap_err();
        assert_eq!(
            error.to_string(),
            "mix failed: launch failed with CL_OUT_OF_RESOURCES (-5)"
        );
        assert_eq!(rig.scheduler.wait(), []);
    });
}

#[test]
fn a_failed_copy_back_is_one_error_at_the_wait() {
    on_both_backends(|backend, mut rig| {
        let [input, out] = rig.buffers();
        rig.mix("mix", out, input).unwrap();
        backend.fail("read", 1, Status::OUT_OF_HOST_MEMORY);
        let readback = rig.scheduler.read(&label("copy back"), whole(out)).unwrap();
        let errors = rig.scheduler.wait();
        assert!(
            matches!(&errors[..], [Error::Failed { command, .. }] if &*command.name == "copy back"),
            "{errors:?}"
        );
        assert_eq!(rig.scheduler.collect(readback), None);
        assert_eq!(rig.scheduler.wait(), []);
    });
}

#[test]
fn an_event_from_a_failed_launch_or_barrier_is_never_touched() {
    for backend in [Recording::inert(), Recording::real()] {
        for call in ["launch", "barrier"] {
            let context = backend.context();
            let mut rig = Rig::with(
                &context,
                &kernels(&context),
                Settings {
                    timed: true,
                    ..unguarded()
                },
            );
            let [input, out] = rig.buffers();
            backend.fail(call, 1, Status::OUT_OF_RESOURCES);
            let results = [
                rig.mix("mix", out, input),
                rig.scheduler.submit(&label("barrier"), Task::Barrier),
            ];
            assert_eq!(
                results
                    .iter()
                    .filter(|result| matches!(result, Err(Error::Failed { .. })))
                    .count(),
                1
            );
            assert_eq!(rig.scheduler.wait(), []);
        }
        backend.assert_clean();
    }
}

#[test]
fn a_chain_is_one_queue_without_events_or_repeated_arguments() {
    let backend = Recording::inert();
    let mut rig = Rig::new(&backend);
    let [input, out] = rig.buffers();
    rig.mix("mix", out, input).unwrap();
    rig.mix("mix", out, input).unwrap();
    backend.forget_calls();
    for _ in 0..50 {
        rig.mix("mix", out, input).unwrap();
    }
    let calls = backend.calls();
    assert_eq!((calls.len(), backend.live("event")), (50, 1));
    assert!(
        calls
            .iter()
            .all(|call| call.name == "launch" && call.detail == calls[0].detail)
    );
}

#[test]
fn independent_commands_go_to_different_queues() {
    let backend = Recording::inert();
    let mut rig = Rig::new(&backend);
    let [input, left, right] = rig.buffers();
    backend.forget_calls();
    rig.mix("left", left, input).unwrap();
    rig.mix("right", right, input).unwrap();
    let launches: Vec<_> = backend
        .calls()
        .into_iter()
        .filter(|call| call.name == "launch")
        .collect();
    assert_ne!(launches[0].detail, launches[1].detail);
    assert_eq!(backend.count("barrier"), 0);
}

#[test]
fn a_span_outside_its_buffer_is_refused() {
    let mut rig = Rig::new(&Recording::inert());
    let [buffer] = rig.buffers();
    let beyond = Span {
        offset: 1,
        ..whole(buffer)
    };
    assert_eq!(
        rig.scheduler
            .submit(&label("fill"), Task::Fill(beyond, &[0])),
        Err(Error::OutOfBounds(label("fill")))
    );
}

#[test]
fn random_graphs_equal_running_in_order() {
    const BUFFERS: usize = 12;
    let backend = Recording::real();
    let context = backend.context();
    let kernels = kernels(&context);
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::with(
            &context,
            &kernels,
            Settings {
                addresses: seed % 2 == 0,
                ..Settings::default()
            },
        );
        let buffers: [_; BUFFERS] = rig.buffers();
        let mut model = [0u32; BUFFERS];
        let mut reads = Vec::new();
        for step in 0..300 {
            // Buffer 0 is mostly read, so that its leaves overflow.
            let out = random.usize(usize::from(step % 50 != 0)..BUFFERS);
            let input = if random.bool() {
                0
            } else {
                random.usize(..BUFFERS)
            };
            let (name, value) = (Label::new(step, "step"), random.u32(..));
            let (target, bytes) = (whole(buffers[out]), value.to_le_bytes().repeat(ITEMS));
            let launch = rig.launch(random.usize(..2), buffers[out], buffers[input], value % 500);
            let (task, result) = match random.u32(..40) {
                0 => (Task::Barrier, model[out]),
                1 => (Task::Write(target, &bytes), value),
                2..5 => (Task::Fill(target, &bytes[..4]), value),
                5..10 if input != out => (Task::Copy(whole(buffers[input]), target), model[input]),
                10..13 => {
                    reads.push((rig.scheduler.read(&name, target).unwrap(), model[out]));
                    continue;
                }
                _ => (
                    Task::Launch(&launch),
                    mix(model[out], model[input], value % 500),
                ),
            };
            rig.scheduler.submit(&name, task).unwrap();
            model[out] = result;
        }
        reads.extend(
            buffers
                .map(|buffer| rig.scheduler.read(&label("end"), whole(buffer)).unwrap())
                .into_iter()
                .zip(model),
        );
        assert_eq!(rig.scheduler.wait(), []);
        for (readback, want) in reads {
            assert_eq!(
                rig.scheduler.collect(readback).unwrap(),
                want.to_le_bytes().repeat(ITEMS),
                "seed {seed}"
            );
        }
    }
    drop((kernels, context));
    backend.assert_clean();
}
