//! Asking z3, which runs as a program and is spoken to in SMT-LIB.

mod lanes;
mod script;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

pub use lanes::{Detail, Flat, Variable, flatten};
use rustc_hash::FxHashMap;

use self::script::{Script, script};
use super::{InconclusiveReason, ProofLimits};
use crate::verify::term::{Term, Terms};

/// The line that z3 is told to print after each answer.
const END: &str = "end of answer";
/// After `push`, a plain `check-sat` would use z3's incremental solver, which is far slower on bit vectors.
const TACTIC: &str = "simplify propagate-values solve-eqs simplify ackermannize_bv (if is-qfbv qfbv smt)";

/// In megabytes. z3 ends rather than take more.
const MEMORY: &str = "-memory:2048";

const FLOAT_WEIGHT: usize = 10;
const LONG: usize = 6000;

/// Whether a bit can be 1.
#[derive(Clone, Debug)]
pub enum SatResult {
    Unsat,
    /// With these values of the inputs; the others don't matter.
    Sat(Vec<(usize, u64)>),
    Unknown,
}

/// z3 for one rule, started when it is first needed and again after a timeout.
pub struct Solver {
    program: PathBuf,
    limits: ProofLimits,
    started: Instant,
    process: Option<Process>,
    /// How many different questions it has been asked, a long one or one about floats counting for several.
    pub questions: usize,
    /// The resource units that z3 has counted.
    work: u64,
    /// The constants that it has come up with to take the rule a new way. They often serve again.
    pub found: Vec<i64>,
    /// The instances of a rule ask much the same. Inputs are numbered here as in the script.
    answers: FxHashMap<String, SatResult>,
}

impl Solver {
    pub fn new(program: PathBuf, limits: ProofLimits) -> Self {
        Self {
            program,
            limits,
            work: 0,
            started: Instant::now(),
            process: None,
            questions: 0,
            found: Vec::new(),
            answers: FxHashMap::default(),
        }
    }

    /// Fails if the rule has exceeded one of its limits.
    pub fn check_limits(&self) -> Result<(), InconclusiveReason> {
        if self.work >= self.limits.rule_work {
            return Err(InconclusiveReason::RuleWorkLimit(self.limits.rule_work));
        }
        match self.limits.rule_timeout {
            Some(timeout) if self.started.elapsed() >= timeout => {
                Err(InconclusiveReason::RuleTimeout(timeout))
            }
            _ => Ok(()),
        }
    }

    /// The reason for a [`SatResult::Unknown`].
    pub fn get_limit_reason(&self) -> InconclusiveReason {
        InconclusiveReason::QueryWorkLimit(self.limits.query_work)
    }

    /// The terms must have no lanes.
    pub fn solve(&mut self, terms: &Terms, bit: Term) -> Result<SatResult, InconclusiveReason> {
        if let Some(value) = terms.value(bit) {
            return Ok(if value == 0 { SatResult::Unsat } else { SatResult::Sat(Vec::new()) });
        }
        let script = script(terms, bit);
        let mut answer = match self.answers.get(&script.text) {
            Some(known) => known.clone(),
            None => {
                self.questions += if script.has_floats { FLOAT_WEIGHT } else { 1 } + script.text.len() / LONG;
                self.check_limits()?;
                let answer = self.ask(&script)?;
                self.answers.entry(script.text).or_insert(answer).clone()
            }
        };
        if let SatResult::Sat(model) = &mut answer {
            model.iter_mut().for_each(|(input, _)| *input = script.inputs[*input]);
        }
        Ok(answer)
    }

    fn exchange(&self, process: &mut Process, commands: &str) -> Result<String, InconclusiveReason> {
        let ProofLimits { query_timeout, rule_timeout, .. } = self.limits;
        let remaining =
            rule_timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(self.started.elapsed()));
        let response =
            process.exchange(commands, query_timeout.min(remaining)).map_err(InconclusiveReason::Solver)?;
        response.ok_or_else(|| {
            self.check_limits().err().unwrap_or(InconclusiveReason::QueryTimeout(query_timeout))
        })
    }

    fn ask(&mut self, script: &Script) -> Result<SatResult, InconclusiveReason> {
        let process =
            self.process.take().map_or_else(|| Process::start(&self.program, self.limits.query_work), Ok);
        let mut process = process.map_err(InconclusiveReason::Solver)?;
        let floats = if script.has_floats { "simplify fpa2bv " } else { "" };
        let query = format!(
            "(pop)(push)\n{}(check-sat-using (then {floats}{TACTIC}))(get-info :rlimit)",
            script.text
        );
        let response = self.exchange(&mut process, &query)?;
        let unexpected =
            |response: &str| InconclusiveReason::Solver(format!("unexpected response `{}`", response.trim()));
        let (status, count) = response.rsplit_once("(:rlimit ").ok_or_else(|| unexpected(&response))?;
        let total: u64 = count.trim_end().trim_end_matches(')').parse().map_err(|_| unexpected(&response))?;
        let used = total.saturating_sub(std::mem::replace(&mut process.work, total));
        self.work += used;
        let result = match status.trim() {
            "unsat" => SatResult::Unsat,
            "sat" => {
                let requests: String =
                    (0..script.inputs.len()).map(|index| format!("(get-value (x{index}))")).collect();
                let model = self.exchange(&mut process, &requests)?;
                let values: Vec<_> = model.lines().filter_map(value).enumerate().collect();
                if values.len() != script.inputs.len() {
                    return Err(unexpected(&model));
                }
                SatResult::Sat(values)
            }
            // A cancelled query can leave z3 unusable, so the next one starts a new process.
            status if status == "unknown" || used >= self.limits.query_work => return Ok(SatResult::Unknown),
            _ => return Err(unexpected(&response)),
        };
        self.process = Some(process);
        Ok(result)
    }
}

/// The number in a line such as `((x0 #x1f))`.
fn value(line: &str) -> Option<u64> {
    let (base, digits) = line.split_once('#')?.1.trim_end_matches(')').split_at_checked(1)?;
    u64::from_str_radix(digits, if base == "x" { 16 } else { 2 }).ok()
}

struct Process {
    child: Child,
    input: ChildStdin,
    lines: Receiver<String>,
    /// The resource units counted so far.
    work: u64,
}

impl Process {
    fn start(program: &PathBuf, query_work: u64) -> Result<Self, String> {
        let mut command = Command::new(program);
        command.args(["-in", MEMORY]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(|error| error.to_string())?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        // z3's own timeout is not checked everywhere, so the wait is ours.
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let mut process = Self { child, input, lines, work: 0 };
        write!(process.input, "(set-option :rlimit {query_work})(push)")
            .map_err(|error| error.to_string())?;
        Ok(process)
    }

    /// What z3 says to `commands`; `None` if that takes too long.
    fn exchange(&mut self, commands: &str, timeout: Duration) -> Result<Option<String>, String> {
        let text = format!("{commands}(echo \"{END}\")\n");
        self.input.write_all(text.as_bytes()).map_err(|_| "it has ended")?;
        let (started, mut answer) = (Instant::now(), String::new());
        loop {
            match self.lines.recv_timeout(timeout.saturating_sub(started.elapsed())) {
                Ok(line) if line.trim_matches('"') == END => return Ok(Some(answer)),
                Ok(line) => answer.extend([&line, "\n"]),
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(RecvTimeoutError::Disconnected) => return Err("it has ended".to_owned()),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
