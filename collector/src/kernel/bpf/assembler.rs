//! Writes BPF instructions, as RFC 9669 encodes them. It spares the build a BPF compiler, for four short programs.

use std::os::fd::{AsRawFd, BorrowedFd};

/// A call takes its arguments from `R1` on, returns in `R0`, and keeps only `R6` and above.
#[derive(Clone, Copy)]
pub enum Register {
    R0,
    R1,
    R2,
    R3,
    R4,
    R6 = 6,
    R7,
    R8,
    R9,
    /// The top of the program's stack.
    R10,
}

/// On 64 bits.
#[derive(Clone, Copy)]
pub enum Operation {
    Add = 0x00,
    Subtract = 0x10,
    Multiply = 0x20,
    Or = 0x40,
    And = 0x50,
    ShiftLeft = 0x60,
    ShiftRight = 0x70,
    Xor = 0xa0,
    Move = 0xb0,
}

/// Unsigned.
#[derive(Clone, Copy)]
pub enum Condition {
    Equal = 0x10,
    NotEqual = 0x50,
    Less = 0xa0,
}

#[derive(Clone, Copy)]
pub enum Size {
    U32 = 0x00,
    U64 = 0x18,
}

/// The kernel's functions, by their numbers in `linux/bpf.h`.
#[derive(Clone, Copy)]
pub enum Helper {
    MapLookupElem = 1,
    KtimeGetNs = 5,
    GetSmpProcessorId = 8,
    GetCurrentPidTgid = 14,
    ProbeReadKernel = 113,
    RingbufOutput = 130,
    GetCurrentTaskBtf = 158,
}

/// A register or a number.
pub trait Operand {
    /// The opcode's bit for the source, the source register, and the immediate.
    fn encode(self) -> (u8, u8, i32);
}

impl Operand for Register {
    fn encode(self) -> (u8, u8, i32) {
        (0x08, self as u8, 0)
    }
}

impl Operand for i32 {
    fn encode(self) -> (u8, u8, i32) {
        (0, 0, self)
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Instruction {
    opcode: u8,
    registers: u8,
    offset: i16,
    immediate: i32,
}

#[derive(Default)]
pub struct Assembler {
    pub instructions: Vec<Instruction>,
}

impl Assembler {
    fn emit(&mut self, opcode: u8, target: u8, source: u8, offset: i16, immediate: i32) -> &mut Self {
        self.instructions.push(Instruction { opcode, registers: source << 4 | target, offset, immediate });
        self
    }

    /// `target = target OPERATION operand`.
    pub fn apply(&mut self, operation: Operation, target: Register, operand: impl Operand) -> &mut Self {
        let (kind, source, immediate) = operand.encode();
        self.emit(0x07 | operation as u8 | kind, target as u8, source, 0, immediate)
    }

    pub fn set(&mut self, target: Register, operand: impl Operand) -> &mut Self {
        self.apply(Operation::Move, target, operand)
    }

    pub fn load(&mut self, size: Size, target: Register, (base, offset): (Register, i16)) -> &mut Self {
        self.emit(0x61 | size as u8, target as u8, base as u8, offset, 0)
    }

    pub fn store(&mut self, size: Size, (base, offset): (Register, i16), source: Register) -> &mut Self {
        self.emit(0x63 | size as u8, base as u8, source as u8, offset, 0)
    }

    /// Changes the 64 bits that `address` points to. Only `Add`, `Or`, `And` and `Xor` will do.
    pub fn apply_atomically(
        &mut self,
        operation: Operation,
        address: Register,
        source: Register,
    ) -> &mut Self {
        self.emit(0xdb, address as u8, source as u8, 0, operation as i32)
    }

    /// A load of 64 bits that the kernel fills in. It takes two instructions.
    fn load_reference(&mut self, target: Register, kind: u8, which: i32) -> &mut Self {
        self.emit(0x18, target as u8, kind, 0, which).emit(0, 0, 0, 0, 0)
    }

    pub fn set_to_map(&mut self, target: Register, map: BorrowedFd) -> &mut Self {
        self.load_reference(target, 1, map.as_raw_fd())
    }

    /// The address of the one value of an array map.
    pub fn set_to_map_value(&mut self, target: Register, map: BorrowedFd) -> &mut Self {
        self.load_reference(target, 2, map.as_raw_fd())
    }

    pub fn call(&mut self, helper: Helper) -> &mut Self {
        self.emit(0x85, 0, 0, 0, helper as i32)
    }

    /// Returns `R0`.
    pub fn exit(&mut self) -> &mut Self {
        self.emit(0x95, 0, 0, 0, 0)
    }

    /// Runs what `otherwise` writes, unless the condition holds.
    pub fn unless(
        &mut self,
        (left, condition, right): (Register, Condition, i32),
        otherwise: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        let jump = self.instructions.len();
        otherwise(self.emit(0x05 | condition as u8, left as u8, 0, 0, right));
        self.instructions[jump].offset = (self.instructions.len() - jump - 1) as i16;
        self
    }
}
