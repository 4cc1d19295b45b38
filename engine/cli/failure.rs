//! How a command ends.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::diagnostic::Diagnostic;

/// What a command returns.
pub type Outcome<T = ()> = Result<T, Failure>;

/// Why a command stops.
pub enum Failure {
    /// Status 1. The list is empty if the command has already said what it found.
    Finding(Vec<Diagnostic>),
    /// Status 2.
    Usage(Diagnostic),
    /// Whoever read our output has had enough, which is no fault.
    ClosedPipe,
}

impl Failure {
    /// A finding with no place.
    pub fn error(message: impl Into<String>) -> Self {
        Diagnostic::error(message).into()
    }

    /// Tells the user, and gives the exit status.
    pub fn report(self) -> ExitCode {
        match self {
            Self::Finding(diagnostics) => {
                diagnostics.iter().for_each(show);
                ExitCode::FAILURE
            }
            Self::Usage(diagnostic) => {
                show(&diagnostic);
                ExitCode::from(2)
            }
            Self::ClosedPipe => ExitCode::SUCCESS,
        }
    }
}

/// Prints an error or a warning on standard error, in colour where that is wanted.
pub fn show(diagnostic: &Diagnostic) {
    // If standard error is closed, there is nobody left to tell.
    _ = anstream::stderr().lock().write_all(diagnostic.render(true).as_bytes());
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Finding(vec![diagnostic])
    }
}

impl From<Vec<Diagnostic>> for Failure {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self::Finding(diagnostics)
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self::Finding(error.into_diagnostics())
    }
}

impl From<crate::LoadError> for Failure {
    fn from(error: crate::LoadError) -> Self {
        match error {
            crate::LoadError::InvalidRules(error) => error.into(),
            crate::LoadError::UnknownName(diagnostic) => Self::Usage(diagnostic),
        }
    }
}

impl From<crate::ExplainError> for Failure {
    fn from(error: crate::ExplainError) -> Self {
        match error {
            crate::ExplainError::RunFailed(error) => error.into(),
            crate::ExplainError::InvalidOption(diagnostic) => Self::Usage(diagnostic),
        }
    }
}

/// For errors in writing to standard output.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::error(format!("cannot write the output: {error}")),
        }
    }
}
