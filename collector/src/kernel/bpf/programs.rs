//! The BPF programs. Each comment gives its program as C would.

use super::assembler::Condition::*;
use super::assembler::Helper::*;
use super::assembler::Operation::*;
use super::assembler::Register::{self, *};
use super::assembler::Size::*;
use super::assembler::{Assembler, Instruction};
use super::btf::KernelTypes;
use super::ring::layout;
use std::os::fd::BorrowedFd;

/// The kernel's limit on pids. The set of followed processes has a bit for each.
pub const MAX_PIDS: u32 = 1 << 22;

/// A tracepoint's arguments, and the ring and the record that are being written.
const ARGUMENTS: Register = R8;
const RING: Register = R6;
const RECORD: Register = R7;

pub struct Programs<'a> {
    pub types: KernelTypes,
    pub followed: BorrowedFd<'a>,
    pub rings: BorrowedFd<'a>,
    pub doorbell: BorrowedFd<'a>,
    /// A power of two.
    pub ring_records: usize,
    /// Whether to record the switches and wake-ups of every process, followed or not.
    pub records_all: bool,
}

fn return_zero(code: &mut Assembler) -> &mut Assembler {
    code.set(R0, 0).exit()
}

impl Programs<'_> {
    fn start(&self) -> Assembler {
        let mut code = Assembler::default();
        code.set(ARGUMENTS, R1);
        code
    }

    /// `target = argument->field`, for a tracepoint's argument that is a task.
    fn load_field(&self, code: &mut Assembler, target: Register, argument: i16, field: i16) {
        code.load(U64, target, (ARGUMENTS, 8 * argument)).load(U32, target, (target, field));
    }

    /// From a pid in `R2`: the address of its word of the set in `R1`, and the number of its bit in `R3`.
    fn locate_bit(&self, code: &mut Assembler) {
        code.apply(And, R2, MAX_PIDS as i32 - 1).set(R3, R2).apply(And, R3, 63);
        code.apply(ShiftRight, R2, 6).apply(ShiftLeft, R2, 3);
        code.set_to_map_value(R1, self.followed).apply(Add, R1, R2);
    }

    /// `R0 = followed[R2]`.
    fn is_followed(&self, code: &mut Assembler) {
        self.locate_bit(code);
        code.load(U64, R0, (R1, 0)).apply(ShiftRight, R0, R3).apply(And, R0, 1);
    }

    /// Ends the program unless one of these arguments is a task of a followed process.
    fn require_followed(&self, code: &mut Assembler, arguments: &[i16]) {
        if self.records_all {
            return;
        }
        code.set(R9, 0);
        for &argument in arguments {
            self.load_field(code, R2, argument, self.types.pid_at);
            self.is_followed(code);
            code.apply(Or, R9, R0);
        }
        code.unless((R9, NotEqual, 0), return_zero);
    }

    /// Publishes a record in this CPU's ring, or counts it as dropped. `fill` writes all of it but the time.
    ///
    /// Both tracepoints fire with interrupts off, so nothing else writes this ring meanwhile. x86-64 keeps stores in
    /// order, so the record is whole before the head moves.
    fn write_record(&self, mut code: Assembler, fill: impl FnOnce(&mut Assembler)) -> Vec<Instruction> {
        code.call(GetSmpProcessorId).store(U32, (R10, -4), R0);
        code.set_to_map(R1, self.rings).set(R2, R10).apply(Add, R2, -4).call(MapLookupElem);
        code.unless((R0, NotEqual, 0), return_zero).set(RING, R0);

        code.load(U64, R9, (RING, layout::HEAD)).load(U64, R1, (RING, layout::TAIL));
        code.set(R2, R9).apply(Subtract, R2, R1).unless((R2, Less, self.ring_records as i32), |code| {
            code.load(U64, R1, (RING, layout::DROPPED)).apply(Add, R1, 1).store(
                U64,
                (RING, layout::DROPPED),
                R1,
            );
            return_zero(code)
        });
        code.set(R1, R9).apply(And, R1, self.ring_records as i32 - 1).apply(
            Multiply,
            R1,
            layout::RECORD_BYTES,
        );
        code.set(RECORD, RING).apply(Add, RECORD, R1).apply(Add, RECORD, layout::HEADER_BYTES);

        code.call(KtimeGetNs).store(U64, (RECORD, layout::TIME), R0);
        fill(&mut code);
        code.apply(Add, R9, 1).store(U64, (RING, layout::HEAD), R9);

        // The record that makes the ring a quarter full wakes the recorder.
        const FORCE_WAKEUP: i32 = 2;
        code.load(U64, R1, (RING, layout::TAIL)).apply(Subtract, R9, R1);
        code.unless((R9, NotEqual, self.ring_records as i32 / 4), |code| {
            code.set_to_map(R1, self.doorbell)
                .set(R2, RECORD)
                .set(R3, 8)
                .set(R4, FORCE_WAKEUP)
                .call(RingbufOutput)
        });
        return_zero(&mut code);
        code.instructions
    }

    /// ```c
    /// sched_switch(bool preempt, task *prev, task *next) {
    ///     if (followed[prev->tgid] || followed[next->tgid])
    ///         write(prev, next, !preempt && prev->__state != TASK_RUNNING ? BLOCKS : 0);
    /// }
    /// ```
    pub fn switch(&self) -> Vec<Instruction> {
        let (KernelTypes { tid_at, pid_at, state_at, .. }, mut code) = (self.types, self.start());
        self.require_followed(&mut code, &[1, 2]);
        self.write_record(code, |code| {
            for (argument, field, offset) in
                [(1, tid_at, layout::OWN_TID), (1, pid_at, layout::OWN_PID), (2, pid_at, layout::EXTRA)]
            {
                self.load_field(code, R1, argument, field);
                code.store(U32, (RECORD, offset), R1);
            }
            self.load_field(code, R1, 2, tid_at);
            self.load_field(code, R2, 1, state_at);
            code.load(U64, R3, (ARGUMENTS, 0));
            code.unless((R3, NotEqual, 0), |code| {
                code.unless((R2, Equal, 0), |code| code.apply(Or, R1, layout::BLOCKS as i32))
            });
            code.store(U32, (RECORD, layout::OTHER_TID), R1);
        })
    }

    /// ```c
    /// sched_waking(task *woken) {
    ///     if (followed[woken->tgid])
    ///         write(current, woken, IS_WAKE, preempt_count());
    /// }
    /// ```
    pub fn wake(&self) -> Vec<Instruction> {
        let mut code = self.start();
        self.require_followed(&mut code, &[0]);
        self.write_record(code, |code| {
            let KernelTypes { tid_at, pid_at, run_queue_at, preempt_count_distance, .. } = self.types;
            self.load_field(code, R1, 0, tid_at);
            code.apply(Or, R1, layout::IS_WAKE as i32).store(U32, (RECORD, layout::OTHER_TID), R1);

            code.call(GetCurrentTaskBtf).load(U64, R3, (R0, run_queue_at[0])).load(
                U64,
                R3,
                (R3, run_queue_at[1]),
            );
            // The verifier allows no arithmetic on a typed pointer, but one that has been through the record is a number.
            code.store(U64, (RECORD, layout::OWN_TID), R3).load(U64, R3, (RECORD, layout::OWN_TID));
            for (field, offset) in [(tid_at, layout::OWN_TID), (pid_at, layout::OWN_PID)] {
                code.load(U32, R1, (R0, field)).store(U32, (RECORD, offset), R1);
            }
            code.set(R1, RECORD).apply(Add, R1, i32::from(layout::EXTRA)).set(R2, 4);
            code.apply(Add, R3, preempt_count_distance).call(ProbeReadKernel);
        })
    }

    /// Clearing the bit matters too, since the pid may once have been that of a followed process.
    ///
    /// ```c
    /// sched_process_fork(task *parent, task *child) { followed[child->tgid] = followed[parent->tgid]; }
    /// ```
    pub fn fork(&self) -> Vec<Instruction> {
        let mut code = self.start();
        self.load_field(&mut code, R2, 0, self.types.pid_at);
        self.is_followed(&mut code);
        self.load_field(&mut code, R2, 1, self.types.pid_at);
        self.locate_bit(&mut code);
        code.set(R2, 1).apply(ShiftLeft, R2, R3);
        code.unless((R0, Equal, 0), |code| return_zero(code.apply_atomically(Or, R1, R2)));
        return_zero(code.apply(Xor, R2, -1).apply_atomically(And, R1, R2));
        code.instructions
    }

    /// The kernel writes a sample only if this returns true.
    ///
    /// ```c
    /// on_sample() { return followed[current->tgid]; }
    /// ```
    pub fn sample_filter(&self) -> Vec<Instruction> {
        let mut code = Assembler::default();
        code.call(GetCurrentPidTgid).set(R2, R0).apply(ShiftRight, R2, 32);
        self.is_followed(&mut code);
        code.exit();
        code.instructions
    }
}
