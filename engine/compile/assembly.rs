//! The size and resource usage of each function, from the comments in llc's assembly.

use rustc_hash::FxHashMap;

use super::run_time::{RunTimeEstimate, update_loop_depth};
use crate::target::Subtarget;

/// Up to this many SGPRs, every cpu runs its full number of waves.
const MAX_SGPRS_AT_FULL_OCCUPANCY: u64 = 48;

/// A function's final code. A value is `None` where llc leaves it to the assembler or the linker.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionMetrics {
    /// The symbol, with invalid UTF-8 replaced.
    pub name: String,
    /// Whether the hardware starts it.
    pub is_kernel: bool,
    /// The number of instructions.
    pub instructions: u64,
    /// The size of the code.
    pub bytes: u64,
    /// The VGPRs, with the AGPRs where they share the register file.
    pub vgprs: Option<u64>,
    /// The SGPRs, with `vcc` and the other special ones.
    pub sgprs: Option<u64>,
    /// The scratch memory in bytes per lane.
    pub scratch: Option<u64>,
    /// The waves per SIMD.
    pub occupancy: Option<u64>,
    /// The issue slots and spill traffic, weighted by loop depth.
    pub run_time: RunTimeEstimate,
}

impl FunctionMetrics {
    /// Whether this has more scratch or lower occupancy than `baseline`, or may have.
    pub(super) fn has_resource_regression(&self, baseline: &Self) -> bool {
        let may_exceed = |actual: Option<u64>, limit: Option<u64>| {
            limit.is_some_and(|limit| actual.is_none_or(|actual| actual > limit))
        };
        let has_fewer_waves = match (self.occupancy, baseline.occupancy) {
            (Some(actual), Some(expected)) => actual < expected,
            _ => {
                may_exceed(self.vgprs, baseline.vgprs)
                    || may_exceed(
                        self.sgprs,
                        baseline.sgprs.map(|count| count.max(MAX_SGPRS_AT_FULL_OCCUPANCY)),
                    )
            }
        };
        may_exceed(self.scratch, baseline.scratch) || self.is_kernel && has_fewer_waves
    }

    /// Whether this certainly has less scratch or higher occupancy than `baseline`.
    pub(super) fn has_resource_improvement(&self, baseline: &Self) -> bool {
        self.scratch.zip(baseline.scratch).is_some_and(|(actual, expected)| actual < expected)
            || self.occupancy.zip(baseline.occupancy).is_some_and(|(actual, expected)| actual > expected)
    }
}

/// The metrics of each function of a module's verbose assembly, in order.
pub fn parse_metrics(assembly: &[u8]) -> Vec<FunctionMetrics> {
    let text = String::from_utf8_lossy(assembly);
    let symbols = Symbols::parse(&text);
    let mut functions: Vec<FunctionMetrics> = Vec::new();
    let subtarget = parse_subtarget(&text);
    let (mut is_in_body, mut loop_depth) = (false, 0);
    for line in text.lines() {
        if let Some((_, name)) = line.split_once("; -- Begin function ") {
            functions.push(FunctionMetrics { name: name.to_owned(), ..FunctionMetrics::default() });
            (is_in_body, loop_depth) = (true, 0);
        }
        let Some(function) = functions.last_mut() else { continue };
        is_in_body &= !line.starts_with(".Lfunc_end");
        if is_in_body {
            loop_depth = update_loop_depth(line, loop_depth);
            if is_instruction(line) {
                function.instructions += 1;
                function.run_time.add_instruction(&subtarget, line, loop_depth);
            }
        } else if let Some(comment) = line.strip_prefix("; ") {
            let (key, expression) =
                comment.rsplit_once(": ").or(comment.split_once(" = ")).unwrap_or((comment, ""));
            let evaluate = || symbols.evaluate(expression);
            match key {
                "Kernel info:" => function.is_kernel = true,
                "codeLenInByte" => function.bytes = evaluate().unwrap_or(0),
                "NumVgprs" | "TotalNumVgprs" => function.vgprs = evaluate().or(function.vgprs),
                "TotalNumSgprs" => function.sgprs = evaluate(),
                "ScratchSize" => function.scratch = evaluate(),
                "Occupancy" => function.occupancy = evaluate(),
                _ => {}
            }
        }
    }
    functions
}

/// The cpu that the module's target id names, else LLVM's generic one.
fn parse_subtarget(text: &str) -> Subtarget {
    let directives = [".amdgcn_target", ".amd_amdgpu_isa"];
    let target_id =
        text.lines().find(|line| directives.iter().any(|name| line.trim_start().starts_with(name)));
    let cpu = target_id.and_then(|line| line[line.find("gfx")?..].split([':', '+', '"']).next());
    let create = |cpu| Subtarget::new("", cpu, "");
    create(cpu.unwrap_or_default()).or_else(|_| create("")).expect("the generic cpu exists")
}

fn is_instruction(line: &str) -> bool {
    let first_word = line.strip_prefix('\t').and_then(|line| line.split_whitespace().next());
    first_word.is_some_and(|word| word.starts_with(|c: char| c.is_ascii_lowercase()) && !word.ends_with(':'))
}

/// The `.set` symbols in which llc states the resources of a function with calls.
struct Symbols<'a>(FxHashMap<&'a str, u64>);

impl<'a> Symbols<'a> {
    fn parse(text: &'a str) -> Self {
        let sets = text.lines().filter_map(|line| line.trim_start().strip_prefix(".set ")?.split_once(", "));
        let sets: Vec<_> = sets.collect();
        let mut symbols = Self(FxHashMap::default());
        // Callees come first, but the module's maxima come last, so it takes two passes.
        for &(name, expression) in sets.iter().chain(&sets) {
            if let Some(value) = symbols.evaluate(expression) {
                symbols.0.insert(name, value);
            }
        }
        symbols
    }

    fn evaluate(&self, mut expression: &str) -> Option<u64> {
        self.parse_sum(&mut expression, 0).filter(|_| expression.is_empty())
    }

    fn parse_sum(&self, rest: &mut &str, depth: usize) -> Option<u64> {
        let mut total = self.parse_term(rest, depth)?;
        while let Some(after) = rest.strip_prefix('+') {
            *rest = after;
            total = total.checked_add(self.parse_term(rest, depth)?)?;
        }
        Some(total)
    }

    fn parse_term(&self, rest: &mut &str, depth: usize) -> Option<u64> {
        const MAX_DEPTH: usize = 64;
        let word;
        (word, *rest) = rest.split_at(rest.find(['(', ')', ',', '+']).unwrap_or(rest.len()));
        let Some(inside) = rest.strip_prefix('(').filter(|_| depth < MAX_DEPTH) else {
            return word.parse().ok().or_else(|| self.0.get(word).copied());
        };
        *rest = inside;
        let mut values = vec![self.parse_sum(rest, depth + 1)?];
        while let Some(after) = rest.strip_prefix(", ") {
            *rest = after;
            values.push(self.parse_sum(rest, depth + 1)?);
        }
        *rest = rest.strip_prefix(')')?;
        match (word, &values[..]) {
            ("max" | "", _) => values.into_iter().max(),
            ("or", _) => values.into_iter().reduce(|a, b| a | b),
            // Only cpus whose AGPRs follow the VGPRs in one file print this expression.
            ("totalnumvgprs", &[0, vgprs]) => Some(vgprs),
            ("totalnumvgprs", &[agprs, vgprs]) => Some(vgprs.next_multiple_of(4) + agprs),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_kernel(vgprs: u32) -> FunctionMetrics {
        let text = format!(
            "\t.globl k ; -- Begin function k\nk:\n\ts_nop 0\n; %bb.1:\n\ts_endpgm\n\
             \t\t.amdhsa_next_free_vgpr {vgprs}\n.Lfunc_end0:\n\
             \t.set k.num_vgpr, max({vgprs}, amdgpu.max_num_vgpr)\n\t.set k.size, 16+max(4, 8)\n\
             ; Kernel info:\n; codeLenInByte = 8\n; NumVgprs: k.num_vgpr\n; ScratchSize: k.size\n\
             ; Occupancy: occupancy(10, k.num_vgpr)\n\t.set amdgpu.max_num_vgpr, 20\n"
        );
        parse_metrics(text.as_bytes()).remove(0)
    }

    #[test]
    fn expressions_are_evaluated() {
        let kernel = parse_kernel(3);
        assert_eq!((kernel.instructions, kernel.bytes, kernel.is_kernel), (2, 8, true));
        assert_eq!((kernel.vgprs, kernel.scratch, kernel.occupancy), (Some(20), Some(24), None));
    }

    #[test]
    fn without_a_known_occupancy_any_additional_register_is_a_regression() {
        let is_regression = |vgprs| parse_kernel(vgprs).has_resource_regression(&parse_kernel(21));
        assert_eq!([20, 21, 22].map(is_regression), [false, false, true]);
    }
}
