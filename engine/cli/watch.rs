//! Running a command again whenever one of its files is saved.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use notify::{Event, RecursiveMode, Watcher};

use super::rules::RuleArgs;
use super::{Failure, Outcome};
use crate::diagnostic::Diagnostic;

/// An editor's save is several events; the command runs once they have stopped for this long.
const QUIET: Duration = Duration::from_millis(50);
const CLEAR_SCREEN: &str = "\x1b[2J\x1b[H";

/// The flag that keeps a command running.
#[derive(clap::Args)]
pub struct WatchArgs {
    /// Run again whenever a rule file or an input is saved, until interrupted
    #[arg(long)]
    pub watch: bool,
}

impl WatchArgs {
    /// Runs `command` once or, with the flag, after each change to the rules or `inputs`.
    pub fn repeat(
        &self,
        rules: &RuleArgs,
        inputs: &[PathBuf],
        output: Option<&Path>,
        command: impl Fn() -> Outcome,
    ) -> Outcome {
        if !self.watch {
            return command();
        }
        if inputs.iter().any(|input| input == "-") {
            return Err(Failure::Usage(Diagnostic::error("standard input cannot be watched")));
        }
        loop {
            // Watching starts first, so that a save during the run is not lost.
            let watched = Watched::new(rules, inputs, output)?;
            if io::stdout().is_terminal() {
                write!(io::stdout(), "{CLEAR_SCREEN}")?;
                io::stdout().flush()?;
            }
            match command() {
                Err(failure @ Failure::Finding(_)) => _ = failure.report(),
                outcome => outcome?,
            }
            _ = writeln!(io::stderr(), "Waiting for changes");
            watched.wait();
        }
    }
}

/// Files and folders under watch. All paths are absolute.
struct Watched {
    paths: Vec<PathBuf>,
    output: Option<PathBuf>,
    events: mpsc::Receiver<notify::Result<Event>>,
    _watcher: notify::RecommendedWatcher,
}

impl Watched {
    fn new(rules: &RuleArgs, inputs: &[PathBuf], output: Option<&Path>) -> Outcome<Self> {
        let cannot = |error: notify::Error| Failure::error(format!("cannot watch for changes: {error}"));
        let loaded = rules.to_options().list_files();
        let named = inputs.iter().chain(&rules.rules).chain(&loaded).map(PathBuf::as_path);
        let paths: Vec<_> = named.filter_map(resolve).collect();
        if paths.is_empty() {
            return Err(Failure::Usage(Diagnostic::error("there is no file to watch")));
        }
        let (sender, events) = mpsc::channel();
        let mut watcher = notify::recommended_watcher(sender).map_err(cannot)?;
        // Many editors save by renaming, which only the folder of a file sees.
        for folder in paths.iter().filter(|path| !path.is_dir()).filter_map(|path| path.parent()) {
            watcher.watch(folder, RecursiveMode::NonRecursive).map_err(cannot)?;
        }
        for folder in paths.iter().filter(|path| path.is_dir()) {
            watcher.watch(folder, RecursiveMode::Recursive).map_err(cannot)?;
        }
        Ok(Self { paths, output: output.and_then(resolve), events, _watcher: watcher })
    }

    fn wait(&self) {
        let is_change =
            |event: &Event| !event.kind.is_access() && event.paths.iter().any(|path| self.covers(path));
        self.events.iter().flatten().find(is_change);
        let mut settled = std::time::Instant::now() + QUIET;
        while let Ok(event) =
            self.events.recv_timeout(settled.saturating_duration_since(std::time::Instant::now()))
        {
            if event.is_ok_and(|event| is_change(&event)) {
                settled = std::time::Instant::now() + QUIET;
            }
        }
    }

    fn covers(&self, path: &Path) -> bool {
        let is_ours = path.extension().is_some_and(|end| end == "rules" || end == "mir" || end == "md");
        self.output.as_deref() != Some(path)
            && self.paths.iter().any(|watched| watched == path || is_ours && path.starts_with(watched))
    }
}

/// The path without links, of a file that need not exist.
fn resolve(path: &Path) -> Option<PathBuf> {
    let in_folder =
        || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder)
}
