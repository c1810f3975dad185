//! A screen for programs that draw.

use super::Scratch;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// An X server of the test's own.
pub struct Display(Child);

impl Display {
    pub fn start() -> (Self, Scratch) {
        Self::start_with(&[])
    }

    pub fn start_with(options: &[&str]) -> (Self, Scratch) {
        let mut server = Command::new("Xvfb");
        server
            .args(["-displayfd", "1", "-nolisten", "tcp", "-noreset"])
            .args(options)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let (mut display, mut number) = (Self(server.spawn().unwrap()), String::new());
        BufReader::new(display.0.stdout.as_mut().unwrap()).read_line(&mut number).unwrap();
        (
            display,
            Scratch::new().with("DISPLAY", &format!(":{}", number.trim())).with("LIBGL_ALWAYS_SOFTWARE", "1"),
        )
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::TERM,
        );
        let _ = self.0.wait();
    }
}
