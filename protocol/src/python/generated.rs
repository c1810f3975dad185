//! Written by `tools/generate_python_layouts.py` from CPython's headers. Do not edit it.

/// A member of one of CPython's structs. The name begins with the struct's.
#[derive(Clone, Copy)]
pub enum Field {
    RuntimeInterpreters,
    /// The GIL itself.
    RuntimeGil,
    InterpreterNext,
    InterpreterThreads,
    /// A pointer to the GIL.
    InterpreterGil,
    InterpreterGc,
    GcCollecting,
    GilHolder,
    GilLocked,
    ThreadNext,
    ThreadInterpreter,
    ThreadPthread,
    ThreadTid,
    /// It is 1 while the thread may run Python.
    ThreadAttached,
    ThreadFrame,
    /// Its innermost `cframe`, which is on the native stack.
    ThreadRun,
    RunPrevious,
    RunFrame,
    FramePrevious,
    FrameCode,
    /// A number before 3.11, and then a pointer.
    FrameInstruction,
    FrameOwner,
    FrameIsEntry,
    FrameLocals,
    /// Which thread's copy of the instructions it runs.
    FrameCopy,
    CodeCopies,
    CodeFile,
    CodeName,
    CodeQualifiedName,
    CodeFirstLine,
    CodeLines,
    CodeInstructions,
    CodeLocalCount,
    CodeCellNames,
    /// For each cell, the argument that it holds.
    CodeCellArguments,
    ObjectType,
    TypeName,
    CellValue,
    /// It differs for each new dict.
    DictVersion,
    /// Of bytes or a tuple.
    Length,
    BytesData,
    StringLength,
    /// In bits. Its width takes three, and `compact` and `ascii` follow.
    StringKindBit,
    AsciiData,
    CompactData,
}

pub const FIELD_COUNT: usize = 45;

pub struct KnownVersion {
    pub minor: u8,
    pub is_free_threaded: bool,
    /// By field. It is 0 for a field that this version lacks.
    pub offsets: [u32; FIELD_COUNT],
    /// By field: where in `_PyRuntime` the interpreter itself states that offset, or 0.
    pub published_at: [u32; FIELD_COUNT],
}

pub const KNOWN_VERSIONS: &[KnownVersion] = &[
    KnownVersion {
        minor: 9,
        is_free_threaded: false,
        offsets: [
            32, 352, 0, 8, 0, 616, 200, 8, 16, 8, 16, 176, 0, 0, 24, 0, 0, 0, 24, 32, 104, 0, 0, 360, 0, 0,
            104, 112, 0, 40, 120, 0, 28, 88, 96, 8, 24, 16, 24, 16, 32, 16, 258, 48, 72,
        ],
        published_at: [
            0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
            0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        ],
    },
    KnownVersion {
        minor: 10,
        is_free_threaded: false,
        offsets: [
            32, 352, 0, 8, 0, 616, 200, 8, 16, 8, 16, 176, 0, 0, 24, 48, 8, 0, 24, 32, 96, 0, 0, 352, 0, 0,
            104, 112, 0, 40, 120, 0, 28, 88, 96, 8, 24, 16, 24, 16, 32, 16, 258, 48, 72,
        ],
        published_at: [
            0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
            0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        ],
    },
    KnownVersion {
        minor: 11,
        is_free_threaded: false,
        offsets: [
            40, 360, 0, 16, 0, 648, 200, 8, 16, 8, 16, 152, 160, 0, 0, 56, 16, 8, 48, 32, 56, 0, 68, 72, 0,
            0, 112, 120, 128, 72, 136, 184, 0, 0, 0, 8, 24, 16, 24, 16, 32, 16, 258, 48, 72,
        ],
        published_at: [
            0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
            0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        ],
    },
    KnownVersion {
        minor: 12,
        is_free_threaded: false,
        offsets: [
            40, 0, 0, 72, 384, 112, 200, 8, 16, 8, 16, 136, 144, 0, 0, 56, 8, 0, 8, 0, 56, 70, 0, 72, 0, 0,
            112, 120, 128, 68, 136, 192, 0, 0, 0, 8, 24, 16, 24, 16, 32, 16, 258, 40, 56,
        ],
        published_at: [
            0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
            0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        ],
    },
    KnownVersion {
        minor: 13,
        is_free_threaded: false,
        offsets: [
            632, 0, 7264, 7344, 16, 7400, 200, 8, 16, 8, 16, 152, 160, 40, 72, 0, 0, 0, 8, 0, 56, 70, 0, 72,
            0, 0, 112, 120, 128, 68, 136, 200, 0, 0, 0, 8, 24, 16, 24, 16, 32, 16, 258, 40, 56,
        ],
        published_at: [
            40, 0, 64, 72, 112, 80, 576, 0, 0, 168, 176, 192, 200, 0, 184, 0, 0, 0, 232, 240, 248, 264, 0,
            256, 0, 0, 280, 288, 296, 312, 304, 344, 0, 0, 0, 360, 376, 0, 0, 520, 528, 552, 0, 560, 0,
        ],
    },
    KnownVersion {
        minor: 13,
        is_free_threaded: true,
        offsets: [
            632, 0, 7264, 7344, 16, 7400, 200, 16, 24, 8, 16, 152, 160, 40, 72, 0, 0, 0, 8, 0, 56, 70, 0, 72,
            0, 0, 128, 136, 144, 84, 152, 216, 0, 0, 0, 24, 40, 32, 40, 32, 48, 32, 386, 56, 72,
        ],
        published_at: [
            40, 0, 64, 72, 112, 80, 576, 0, 0, 168, 176, 192, 200, 0, 184, 0, 0, 0, 232, 240, 248, 264, 0,
            256, 0, 0, 280, 288, 296, 312, 304, 344, 0, 0, 0, 360, 376, 0, 0, 520, 528, 552, 0, 560, 0,
        ],
    },
    KnownVersion {
        minor: 14,
        is_free_threaded: false,
        offsets: [
            808, 0, 7272, 7344, 16, 7408, 192, 8, 16, 8, 16, 152, 160, 44, 72, 0, 0, 0, 8, 0, 56, 74, 0, 80,
            0, 0, 112, 120, 128, 68, 136, 208, 0, 0, 0, 8, 24, 16, 0, 16, 32, 16, 258, 40, 56,
        ],
        published_at: [
            40, 0, 64, 72, 120, 88, 656, 0, 0, 192, 200, 216, 224, 0, 208, 0, 0, 0, 256, 264, 272, 288, 0,
            280, 0, 0, 320, 328, 336, 352, 344, 384, 0, 0, 0, 408, 424, 0, 0, 600, 608, 632, 0, 640, 0,
        ],
    },
    KnownVersion {
        minor: 14,
        is_free_threaded: true,
        offsets: [
            808, 0, 7272, 7344, 16, 7408, 192, 16, 24, 8, 16, 152, 160, 44, 72, 0, 0, 0, 8, 0, 56, 78, 0, 80,
            72, 224, 128, 136, 144, 84, 152, 232, 0, 0, 0, 24, 40, 32, 0, 32, 48, 32, 392, 56, 72,
        ],
        published_at: [
            40, 0, 64, 72, 120, 88, 656, 0, 0, 192, 200, 216, 224, 0, 208, 0, 0, 0, 256, 264, 272, 288, 0,
            280, 304, 392, 320, 328, 336, 352, 344, 384, 0, 0, 0, 408, 424, 0, 0, 600, 608, 632, 0, 640, 0,
        ],
    },
];
