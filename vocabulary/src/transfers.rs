//! Which of libc's blocking calls move data between processes.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// It waits for whatever comes next, as an idle server does.
    Poll,
    Read,
    Write,
}

impl Transfer {
    pub fn of(function: &str) -> Option<Self> {
        let starts = [
            (Self::Poll, &["poll", "ppoll", "epoll_", "select", "pselect", "accept", "pause", "sig"][..]),
            (
                Self::Read,
                &[
                    "read",
                    "recv",
                    "fread",
                    "fgets",
                    "getline",
                    "getdelim",
                    "eventfd_read",
                    "mq_rec",
                    "msgrcv",
                ],
            ),
            (Self::Write, &["write", "send", "fwrite", "fflush", "mq_send", "msgsnd", "connect"]),
        ];
        // A fortified program calls `__read_chk` for `read`.
        let function = function.trim_start_matches('_');
        starts
            .into_iter()
            .find(|(_, starts)| starts.iter().any(|start| function.starts_with(start)))
            .map(|found| found.0)
    }
}
