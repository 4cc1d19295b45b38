//! Writing a command's result.

use std::io::{self, Write};
use std::path::Path;

use same_file::Handle;

use super::{Failure, Outcome};
use crate::diagnostic::Diagnostic;
use crate::write_atomically;

/// Lets `fill` write to `path`, or to standard output for `-`. A file gets all of it or stays as it was.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome {
    if path == "-" {
        let mut stdout = io::stdout().lock();
        fill(&mut stdout)?;
        return Ok(stdout.flush()?);
    }
    write_atomically(path, fill).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::error(format!("cannot write {}: {error}", path.display())),
    })
}

/// Writes text with colour codes, which stay only on a terminal that wants them.
pub fn write_styled(path: &Path, text: &str) -> Outcome {
    if path == "-" {
        return Ok(anstream::stdout().write_all(text.as_bytes())?);
    }
    write(path, |out| write!(out, "{}", anstream::adapter::strip_str(text)))
}

/// Prints text with colour codes on standard output.
pub fn print(text: &str) -> Outcome {
    write_styled(Path::new("-"), text)
}

/// Prints what a check found. Its verdict stands even if nobody reads to the end.
pub fn print_findings(text: &str) -> Outcome {
    print(text).or_else(|failure| if matches!(failure, Failure::ClosedPipe) { Ok(()) } else { Err(failure) })
}

/// Whether `output` is the regular file that `input` names. An `input` of `-` is standard input.
pub fn is_same_file(output: &Path, input: &Path) -> bool {
    // Opening a named pipe would block.
    if output == "-" || !output.is_file() || input != "-" && !input.is_file() {
        return false;
    }
    let input = if input == "-" { Handle::stdin() } else { Handle::from_path(input) };
    matches!((input, Handle::from_path(output)), (Ok(input), Ok(output)) if input == output)
}

/// Fails if `output` is one of `inputs`. For commands whose output is no replacement for their input.
pub fn refuse_overwrite(output: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Outcome {
    if !inputs.into_iter().any(|input| is_same_file(output, input.as_ref())) {
        return Ok(());
    }
    let error = Diagnostic::error(format!("the output would overwrite the input {}", output.display()));
    Err(Failure::Usage(error.help("only rewritten MIR can replace its input; name another file with `-o`")))
}
