//! Child processes, and the socket between the plugin and the engine.

use std::io::{self, Write};
use std::process::{Command, Output, Stdio};

pub use platform::{attach_channel, connect_to_compiler};

use crate::diagnostic::Diagnostic;

/// A crash dumps the whole function and a stack trace; the cause is near the top.
const MAX_ERROR_LINES: usize = 12;
const MAX_ERROR_LINE_BYTES: usize = 300;

/// Runs `command` on `input`. An unsuccessful exit is an error that quotes the child's messages.
pub fn run_command(command: Command, input: &[u8]) -> Result<Output, Diagnostic> {
    run_command_with(command, input, || {})
}

/// Like [`run_command`], and calls `interact` on this thread while the child runs.
pub fn run_command_with(
    mut command: Command,
    input: &[u8],
    interact: impl FnOnce(),
) -> Result<Output, Diagnostic> {
    let program = command.get_program().display().to_string();
    let describe_error = |error: io::Error| Diagnostic::error(format!("cannot run {program}: {error}"));
    #[cfg(target_os = "linux")]
    platform::kill_with_parent(&mut command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(describe_error)?;
    // This closes our copy of the child's end of any channel, so that the child's exit is an end of file.
    drop(command);
    let mut stdin = child.stdin.take().expect("standard input is piped");
    let output = std::thread::scope(|scope| {
        // If the child stops reading, its exit status says why.
        scope.spawn(move || _ = stdin.write_all(input));
        let waiter = scope.spawn(|| child.wait_with_output());
        interact();
        waiter.join().expect("waiting does not panic")
    });
    let output = output.map_err(describe_error)?;
    if output.status.success() {
        return Ok(output);
    }
    let cause = extract_cause(&String::from_utf8_lossy(&output.stderr));
    Err(Diagnostic::error(format!("{program} failed ({}):\n{cause}", output.status)))
}

/// The lines of a failed run's standard error that state the cause.
fn extract_cause(stderr: &str) -> String {
    let start = stderr.find("*** Bad machine code").unwrap_or(0);
    let lines = stderr[start..].lines().take_while(|line| !line.starts_with("PLEASE submit a bug report"));
    let lines = lines.filter(|line| !line.is_empty()).take(MAX_ERROR_LINES);
    lines.map(|line| &line[..line.floor_char_boundary(MAX_ERROR_LINE_BYTES)]).collect::<Vec<_>>().join("\n")
}

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::fd::{AsFd, AsRawFd};
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use crate::compile::protocol::Channel;

    /// The socket that the plugin passes as standard input to an engine that it starts.
    pub fn connect_to_compiler() -> io::Result<Channel> {
        Ok(Channel::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?)))
    }

    /// Makes the plugin in `command` use the returned channel instead of starting an engine.
    pub fn attach_channel(command: &mut Command) -> io::Result<Channel> {
        let (engine_end, plugin_end) = UnixStream::pair()?;
        command.env("REWRITE_ENGINE_FD", plugin_end.as_raw_fd().to_string());
        // SAFETY: `fcntl` is async-signal-safe, and the closure owns the descriptor.
        unsafe {
            command.pre_exec(move || check_status(libc::fcntl(plugin_end.as_raw_fd(), libc::F_SETFD, 0)));
        }
        Ok(Channel::new(engine_end))
    }

    /// Has the kernel kill the child when the spawning thread ends, which covers SIGKILL too.
    #[cfg(target_os = "linux")]
    pub fn kill_with_parent(command: &mut Command) {
        let parent_id = std::process::id();
        // SAFETY: `prctl` and `getppid` are async-signal-safe, and the closure does not allocate.
        unsafe {
            command.pre_exec(move || {
                check_status(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong))?;
                // The parent may have ended before the call.
                if std::os::unix::process::parent_id() != parent_id {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                Ok(())
            });
        }
    }

    fn check_status(status: libc::c_int) -> io::Result<()> {
        if status == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

#[cfg(not(unix))]
mod platform {
    use std::io;

    use crate::compile::protocol::Channel;

    /// Fails: the plugin needs Unix sockets.
    pub fn connect_to_compiler() -> io::Result<Channel> {
        Err(io::Error::other("the LLVM plugin needs Linux"))
    }

    pub fn attach_channel(_: &mut std::process::Command) -> io::Result<Channel> {
        connect_to_compiler()
    }
}
