//! The name of the trace.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::PathBuf;
use trace_collector::Destination;

/// Expands `%p`, `%h`, `%q{VAR}` and `%%`, and adds `.trace` in place of Nsight's ending.
pub fn expand(pattern: &OsStr) -> Result<PathBuf, String> {
    let (mut name, mut rest) = (Vec::new(), pattern.as_encoded_bytes());
    let refuse = |why: String| format!("cannot use -o {}: {why}", pattern.display());
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' {
            name.push(byte);
            continue;
        }
        match rest.split_off_first() {
            Some(b'%') => name.push(b'%'),
            Some(b'p') => name.extend(std::process::id().to_string().bytes()),
            Some(b'h') => name.extend(trace_collector::host().bytes()),
            Some(b'q') if rest.starts_with(b"{") && rest.contains(&b'}') => {
                let length = rest.iter().take_while(|&&byte| byte != b'}').count();
                let variable = os_string(&rest[1..length]);
                let unset = || {
                    refuse(format!(
                        "the variable {} is not set; set it, or take it out of the name",
                        variable.display()
                    ))
                };
                name.extend(std::env::var_os(&variable).ok_or_else(unset)?.as_encoded_bytes());
                rest = &rest[length + 1..];
            }
            _ => {
                return Err(refuse(
                    "% must start %p (pid), %h (host), %q{VARIABLE} or %% (a percent sign)".into(),
                ));
            }
        }
    }
    if name.is_empty() || name.ends_with(b"/") {
        return Err(refuse("it has no file name; add one".into()));
    }
    Ok(crate::inputs::with_extension(os_string(name.strip_suffix(b".nsys-rep").unwrap_or(&name)).into()))
}

pub fn os_string(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(windows)]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// Creates the file that `-o` names, or else the first free `reportN.trace`.
pub fn create(pattern: Option<&OsStr>, replace: bool) -> Result<(Destination, File), String> {
    match pattern {
        Some(pattern) => Destination::create(expand(pattern)?, replace),
        None => Destination::first_free((1..).map(|number: u32| format!("report{number}.trace").into())),
    }
}
