//! Says why samples of Python have no Python frames.

use super::state::Diagnosis;
use crate::processes::ProcessIdentity;
use crate::python::Problem;
use std::io::ErrorKind;
use trace_format::ProcessId;
use trace_vocabulary::WarningCode;

/// Late samples get a warning once there are this many, and they are a twentieth of all.
const NOTABLE_LATE_SAMPLES: u64 = 20;

impl Diagnosis {
    pub fn warn_of_python(&mut self, subject: &ProcessIdentity, problem: &Problem) {
        let (why, fix) = match problem {
            Problem::Version(version) => (
                format!("it runs {version}, so its stacks are native only"),
                "use CPython 3.9 to 3.14, or a newer trace; --python false hides this warning",
            ),
            Problem::Denied => (
                "the kernel does not let trace read its memory, so its samples are native only".into(),
                "let trace launch the program, or run trace with sudo; in a container, allow process_vm_readv",
            ),
            Problem::NoTimers(error) if error.kind() == ErrorKind::OutOfMemory => (
                "there was no locked memory left for the buffers that Python's samples need".into(),
                "raise `ulimit -l`, or give --python-sampling true to set that memory aside first",
            ),
            Problem::NoTimers(error) => (
                format!("the timers or threads that sample it could not be started: {error}"),
                "raise `ulimit -n` and `ulimit -u`; each Python thread takes one descriptor for each CPU",
            ),
        };
        self.find(WarningCode::NoPythonFrames, "Python frames are missing from".into(), subject, [&why, fix]);
    }

    pub fn check_python_samples(&mut self, late: u64, samples: u64) {
        if late >= NOTABLE_LATE_SAMPLES.max(samples / 20) {
            let lines = [
                &format!("{}% of the samples of Python threads have no Python frames", 100 * late / samples),
                "the thread had run on before trace was given its CPU, so its frames would have been wrong",
                "record on a less busy machine, or as root; do not run trace at a lower priority than the program",
            ];
            self.warnings.add(WarningCode::NoPythonFrames, ProcessId::NONE, &lines);
        }
    }
}
