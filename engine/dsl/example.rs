//! The MIR in an `example` block, read as a function.

use std::ops::Range;
use std::sync::Arc;

use super::sema::synopsis;
use super::{Example, Group, Pass, Rule, RuleId, RuleSet, Strategy};
use crate::diagnostic::{Diagnostic, Source};
use crate::mir::{Function, Module, TargetOptions};
use crate::target::{Opcode, Subtarget};

/// The two sides of an example, as ranges of its rule's file.
pub struct ExampleText<'r> {
    file: &'r Arc<Source>,
    options: TargetOptions,
    /// The attributes of the IR function, as IR spells them; mostly empty.
    attributes: String,
    /// The fields above a line `body:`, such as `machineFunctionInfo`; mostly empty.
    fields: Range<usize>,
    /// The instructions that the rule is given.
    pub input: Range<usize>,
    /// What follows `=>`; `None` if the rule must not fire.
    pub expected: Option<Range<usize>>,
}

/// One side of an example.
pub struct ExampleFunction {
    /// The function.
    pub function: Function,
    /// The MIR file that was made up around it, which its instructions' origins index.
    pub source: Arc<Source>,
    /// Whether the example labels its blocks.
    pub has_labels: bool,
    places: Places,
}

/// The way back from a made-up MIR file to the rule file.
struct Places {
    file: Arc<Source>,
    /// For each copied line, its offset in the made-up file and its range in the rule file.
    lines: Vec<(usize, Range<usize>)>,
}

impl RuleSet {
    /// Adds a pass of one rule, which visits as the rule's first pass in order does, and gives its name.
    /// Elsewhere a rule may undo itself, so its replacement is left alone.
    pub fn add_pass_of(&mut self, id: RuleId) -> String {
        let name = format!("example of {}", self.rule(id).name);
        let mut in_order = self.passes.iter().filter(|pass| pass.strategy != Strategy::Saturate);
        let home = in_order.find(|pass| self.groups[pass.group].rules.contains(&id));
        let (strategy, once) = home.map_or((Strategy::Forward, true), |pass| (pass.strategy, pass.once));
        let group = self.groups.len();
        self.groups.push(Group { name: name.clone(), rules: vec![id] });
        self.passes.push(Pass {
            name: name.clone(),
            place: None,
            group,
            strategy,
            once,
            repeat: false,
            prune_live_ins: false,
            skip_optnone: false,
            cost: None,
        });
        name
    }
}

impl<'r> ExampleText<'r> {
    /// Finds the parts of one of the rule's examples.
    pub fn new(rule: &'r Rule, example: &Example) -> Self {
        let (file, whole) = (&rule.place.source, example.text.range());
        let find = |range, test: &dyn Fn(&str) -> Option<usize>| {
            lines(&file.text, range)
                .find_map(|line| Some(line.start + test(&file.text[line.clone()])?..line.end))
        };
        let arrow = find(whole.clone(), &|line| line.split(';').next()?.find("=>")).map(|arrow| arrow.start);
        let end = arrow.unwrap_or(whole.end);
        let body = find(whole.start..end, &|line| line.trim_start().starts_with("body:").then_some(0));
        let body = body.unwrap_or(whole.start..whole.start);
        let words = || example.settings.iter().map(String::as_str);
        let attributes = words().filter_map(|word| word.split_once('='));
        let (features, cpus): (Vec<_>, Vec<_>) =
            words().filter(|word| !word.contains('=')).partition(|word| word.starts_with(['+', '-']));
        let [cpu, features] = [cpus.join(" "), features.join(",")].map(Some);
        Self {
            file,
            options: TargetOptions { triple: None, cpu, features },
            attributes: attributes.map(|(key, value)| format!("{key:?}={value:?} ")).collect(),
            fields: whole.start..body.start,
            input: body.end..end,
            expected: arrow.map(|arrow| arrow + "=>".len()..whole.end),
        }
    }

    /// Reads [`Self::input`] or [`Self::expected`]. An error points into the rule file.
    pub fn read(&self, side: Range<usize>) -> Result<ExampleFunction, Diagnostic> {
        let file = &self.file.text;
        let [cpu, features] =
            [&self.options.cpu, &self.options.features].map(|flag| flag.as_deref().unwrap_or(""));
        Subtarget::new("amdgcn", cpu, features).map_err(|error| {
            let start = file[..self.fields.start].rfind("example").unwrap_or(self.fields.start);
            Diagnostic::error(error.to_string()).label(self.file, start..self.fields.start, "in this example")
        })?;
        let mut places = Places { file: self.file.clone(), lines: Vec::new() };
        let mut text = match self.attributes.as_str() {
            "" => String::new(),
            list => format!(
                "--- |\n  define void @example() #0 {{ ret void }}\n  attributes #0 = {{ {list}}}\n...\n"
            ),
        };
        text += "---\nname: example\ntracksRegLiveness: true\n";
        let indent =
            |line: &Range<usize>| line.len() - file[line.clone()].trim_start_matches([' ', '\t']).len();
        let margin = lines(file, self.fields.clone()).map(|line| indent(&line)).min().unwrap_or(0);
        for line in lines(file, self.fields.clone()) {
            places.copy(line.start + margin..line.end, &mut text);
        }
        let has_labels = lines(file, side.clone()).any(|line| file[line].trim_start().starts_with("bb.0"));
        text += if has_labels { "body: |\n" } else { "body: |\n  bb.0:\n" };
        for line in lines(file, side) {
            text += "  ";
            places.copy(line.start + indent(&line)..line.end, &mut text);
        }
        let source = Source::new("<example>", text);
        let function = Module::split(&source, &self.options).and_then(|module| module.function(0));
        let function = function.map_err(|error| places.relocate(&source, error))?;
        if let Some(instr) =
            function.all_instrs().map(|id| &function[id]).find(|instr| instr.opaque.is_some())
        {
            let error = Diagnostic::error("LLVM 22 has no such opcode or operand list").label(
                &source,
                source.rest_of_line(instr.origin as usize),
                "no rule can match this",
            );
            let name = instr.opaque.map_or("", |name| function.text(name));
            let error = match Opcode::from_name(name) {
                Some(opcode) => error.help(operands_needed(opcode)),
                None => error.suggest(name, Opcode::all().map(Opcode::name)),
            };
            return Err(places.relocate(&source, error));
        }
        Ok(ExampleFunction { function, source, has_labels, places })
    }
}

impl ExampleFunction {
    /// Moves the labels that lie in [`Self::source`] to the rule file.
    pub fn relocate(&self, diagnostic: Diagnostic) -> Diagnostic {
        self.places.relocate(&self.source, diagnostic)
    }
}

impl Places {
    fn copy(&mut self, line: Range<usize>, text: &mut String) {
        self.lines.push((text.len(), line.clone()));
        *text += &self.file.text[line];
        text.push('\n');
    }

    fn relocate(&self, made_up: &Arc<Source>, mut diagnostic: Diagnostic) -> Diagnostic {
        let original = |offset: usize| {
            let index = self.lines.partition_point(|(start, _)| *start <= offset).saturating_sub(1);
            let (start, line) = self.lines.get(index)?;
            Some(line.end.min(line.start + offset.saturating_sub(*start)))
        };
        for label in diagnostic.labels.iter_mut().filter(|label| Arc::ptr_eq(&label.source, made_up)) {
            if let (Some(start), Some(end)) = (original(label.range.start), original(label.range.end)) {
                (label.source, label.range) = (self.file.clone(), start..end);
            }
        }
        diagnostic
    }
}

/// A rule may leave operands out, but an example is MIR.
fn operands_needed(opcode: Opcode) -> String {
    let written = opcode.implicit_defs().iter().map(|reg| format!(", implicit-def ${reg}"));
    let read = opcode.implicit_uses().iter().map(|reg| format!(", implicit ${reg}"));
    format!(
        "an example has every operand: `{}{}`",
        synopsis(opcode).trim_end(),
        String::from_iter(written.chain(read))
    )
}

/// The lines of a range that are not blank, without their `//` comments.
fn lines(text: &str, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut next = range.start;
    text[range].split_inclusive('\n').filter_map(move |line| {
        let start = next;
        next += line.len();
        let code = line.split("//").next()?.trim_end();
        (!code.is_empty()).then_some(start..start + code.len())
    })
}
