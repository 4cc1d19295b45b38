//! `rewrite explain`: what the rules did to a file, and why they did no more.

use std::path::PathBuf;

use super::options::TargetArgs;
use super::rules::RuleArgs;
use super::watch::WatchArgs;
use super::{Outcome, failure, output};
use crate::{ExplainOptions, ExplainView};

const EXAMPLES: &str = "\
Examples:
  rewrite explain kernel.mir                                  Show each rewrite, in order
  rewrite explain --rules mine.rules --why-not swap k.mir     Show where `swap` came nearest to firing
  rewrite explain --function main --max-rewrites 12 k.mir     Stop after the twelfth rewrite
  rewrite explain --pressure --max-vgprs 32 k.mir             Draw the register pressure
  rewrite explain --dot k.mir | dot -Tsvg > k.svg             Draw the e-graph";

/// Show each rewrite that the rules make, or why a rule didn't fire
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The MIR file, or `-` for standard input
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// Show where this rule came nearest to firing in each function, and what stopped it
    #[arg(long, value_name = "RULE")]
    why_not: Option<String>,
    /// How many misses --why-not shows for each function
    #[arg(long, value_name = "N", default_value_t = 1, requires = "why_not")]
    misses: usize,
    /// Look only at this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Look only at rewrites and misses that involve this line of the file
    #[arg(long, value_name = "N")]
    line: Option<usize>,
    /// Run these passes in order, instead of the default pipeline
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    run_pass: Vec<String>,
    /// Stop after this many rewrites in each function, to find the first bad one by bisection
    #[arg(long, value_name = "N")]
    max_rewrites: Option<usize>,
    /// Print the e-graphs of the saturating passes for Graphviz
    #[arg(long, conflicts_with_all = ["why_not", "json"])]
    dot: bool,
    /// Draw the registers in use along each function, before and after, against the budget
    #[arg(long, conflicts_with_all = ["why_not", "dot", "line"])]
    pressure: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    watch: WatchArgs,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    target: TargetArgs,
}

impl Args {
    fn to_options(&self) -> ExplainOptions {
        let view = match &self.why_not {
            Some(rule) => ExplainView::WhyNot { rule: rule.clone(), max_misses: self.misses },
            None if self.pressure => ExplainView::Pressure,
            None if self.dot => ExplainView::EGraphs,
            None => ExplainView::Rewrites,
        };
        ExplainOptions {
            view,
            json: self.json,
            function: self.function.clone(),
            line: self.line,
            max_rewrites: self.max_rewrites,
        }
    }
}

pub fn run(args: Args) -> Outcome {
    args.watch.repeat(&args.rules, std::slice::from_ref(&args.input), None, || run_once(&args))
}

fn run_once(args: &Args) -> Outcome {
    let rules = args.rules.load_rules_with_early_warnings(&args.run_pass)?;
    let explanation = rules.explain(&args.target.read_module(&args.input)?, &args.to_options())?;
    explanation.warnings.iter().for_each(failure::show);
    output::print(&explanation.text)
}
