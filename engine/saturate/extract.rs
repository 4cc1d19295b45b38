//! Choosing a candidate for each value so that the whole function costs least.
//!
//! A first choice shares each value's cost among its users. Then each choice is tried against the
//! exact total, in which a value costs once, and nothing once its last user is gone.

use rustc_hash::FxHashMap;

use super::candidate::{Candidate, SsaValue};
use crate::analysis::access;
use crate::matcher::{DefinitionProvider, Interpreter, RuleError};
use crate::mir::{Function, InstrId, RegFlags, VReg};
use crate::transform::Encoder;

/// What ends a saturation.
pub enum SaturationError {
    Rule(RuleError),
    /// The function of the rules at that index gives no cost for `instr`, a candidate at `id`.
    NoCost {
        function: usize,
        id: Option<InstrId>,
        instr: String,
    },
}

impl From<RuleError> for SaturationError {
    fn from(error: RuleError) -> Self {
        Self::Rule(error)
    }
}

/// What an instruction costs besides its bytes, unless the pass names a function.
const INSTRUCTION_COST: u32 = 4;
/// Shared costs are counted in these fractions, which keeps them integers.
const COST_SCALE: u64 = 5040;
/// How often every choice is reconsidered at most.
const MAX_SWEEPS: usize = 3;
/// How many values the whole search may walk, for each candidate. This keeps it linear on long chains.
const MAX_STEPS_PER_CANDIDATE: usize = 64;

/// Fills in the inputs of every candidate, and pins the values that any choice of candidates needs.
pub fn link_inputs(interpreter: &Interpreter, function: &Function, values: &mut [SsaValue]) {
    let (mut value_indexes, mut temporary_indexes) =
        (vec![None; function.vreg_count()], FxHashMap::default());
    for (index, value) in (0..).zip(&*values) {
        for vreg in access::writes(interpreter.get_instr(function, value.candidates[0].instr))
            .filter_map(|result| result.reg.as_vreg())
        {
            match value_indexes.get_mut(vreg.index()) {
                Some(entry) => *entry = Some(index),
                None => _ = temporary_indexes.insert(vreg, index),
            }
        }
    }
    let find_value = |vreg: VReg| {
        value_indexes.get(vreg.index()).copied().unwrap_or_else(|| temporary_indexes.get(&vreg).copied())
    };
    for candidate in values.iter_mut().flat_map(|value| &mut value.candidates) {
        let sources = interpreter
            .get_instr(function, candidate.instr)
            .regs()
            .filter(|operand| !operand.flags.contains(RegFlags::DEF));
        candidate.inputs.extend(sources.filter_map(|source| find_value(source.reg.as_vreg()?)));
        candidate.inputs.sort_unstable();
        candidate.inputs.dedup();
    }
    let mut worklist: Vec<usize> = (0..values.len()).filter(|&index| values[index].is_pinned).collect();
    while let Some(index) = worklist.pop() {
        for position in 0..values[index].candidates[0].inputs.len() {
            let candidates = &values[index].candidates;
            let input = candidates[0].inputs[position];
            if candidates[1..].iter().all(|candidate| candidate.inputs.binary_search(&input).is_ok())
                && !std::mem::replace(&mut values[input as usize].is_pinned, true)
            {
                worklist.push(input as usize);
            }
        }
    }
}

/// Fills in the costs that can distinguish two choices or, if `includes_all`, every cost. `cost_function` is the index
/// of a function of the rules.
pub fn compute_costs(
    interpreter: &mut Interpreter,
    provider: &dyn DefinitionProvider,
    values: &mut [SsaValue],
    cost_function: Option<usize>,
    includes_all: bool,
) -> Result<(), SaturationError> {
    let function = provider.get_function();
    let relevant =
        values.iter_mut().filter(|value| includes_all || value.candidates.len() > 1 || !value.is_pinned);
    for Candidate { instr, cost, .. } in
        relevant.flat_map(|value| &mut value.candidates).filter(|candidate| !candidate.is_alias)
    {
        let Some(index) = cost_function else {
            *cost = Encoder { function, symbols: None }.get_size(interpreter.get_instr(function, *instr))
                + INSTRUCTION_COST;
            continue;
        };
        let result = interpreter
            .call_function(provider, index, *instr)?
            .int()
            .and_then(|cost| u32::try_from(cost).ok());
        *cost = result.ok_or_else(|| SaturationError::NoCost {
            function: index,
            id: instr.id,
            instr: function.display(interpreter.get_instr(function, *instr)).to_string(),
        })?;
    }
    Ok(())
}

/// A candidate for each value, and how many needed candidates read each.
struct Selection<'v> {
    values: &'v [SsaValue],
    chosen: Vec<usize>,
    user_counts: Vec<u32>,
    worklist: Vec<u32>,
    step_count: usize,
}

/// The candidate of each value, or `None` for a value that is no longer needed.
pub fn extract(values: &[SsaValue]) -> Vec<Option<usize>> {
    let (original, original_cost) = Selection::new(values, vec![0; values.len()]);
    let (mut best, shared_cost) = Selection::new(values, choose_by_shared_cost(values));
    if shared_cost + best.run_local_search() > original_cost {
        best = original;
        best.run_local_search();
    }
    best.chosen
        .iter()
        .zip(&best.user_counts)
        .map(|(&candidate, &user_counts)| (user_counts > 0).then_some(candidate))
        .collect()
}

/// The cheapest candidate of each value, if each value that might read it pays an equal share of it.
fn choose_by_shared_cost(values: &[SsaValue]) -> Vec<usize> {
    // For each value, the number of possible users and the last of them.
    let mut user_counts = vec![(0, usize::MAX); values.len()];
    for (index, value) in values.iter().enumerate() {
        // What only a new candidate would read is there anyway, unless it is a temporary.
        let is_shared =
            |&(candidate, input): &(usize, u32)| candidate == 0 || values[input as usize].is_temporary;
        let inputs =
            value.candidates.iter().enumerate().flat_map(|(position, candidate)| {
                candidate.inputs.iter().map(move |&input| (position, input))
            });
        for (_, input) in inputs.filter(is_shared) {
            let (count, last) = &mut user_counts[input as usize];
            *count += u32::from(std::mem::replace(last, index) != index);
        }
    }
    let mut shares = vec![0; values.len()];
    let choose = |(index, value): (usize, &SsaValue)| {
        let total = |candidate: &Candidate| {
            let inputs: u64 = candidate.inputs.iter().map(|&input| shares[input as usize]).sum();
            // At equal cost, fewer inputs leave more values free to go.
            (u64::from(candidate.cost) * COST_SCALE + inputs, candidate.inputs.len())
        };
        let (candidate, (cost, _)) = value
            .candidates
            .iter()
            .map(total)
            .enumerate()
            .min_by_key(|&(_, total)| total)
            .unwrap_or_default();
        if !value.is_pinned {
            shares[index] =
                (cost / u64::from(user_counts[index].0.max(1))).min(u64::from(u32::MAX) * COST_SCALE);
        }
        candidate
    };
    values.iter().enumerate().map(choose).collect()
}

impl<'v> Selection<'v> {
    /// The selection and its total cost.
    fn new(values: &'v [SsaValue], chosen: Vec<usize>) -> (Self, i64) {
        let mut selection =
            Self { values, chosen, user_counts: vec![0; values.len()], worklist: Vec::new(), step_count: 0 };
        let pinned: Vec<u32> =
            (0..).zip(values).filter(|(_, value)| value.is_pinned).map(|(index, _)| index).collect();
        let cost = selection.update_user_counts(&pinned, true);
        (selection, cost)
    }

    /// Adds a user to each of `inputs`, or removes one. Returns the cost of what that makes needed, or frees.
    fn update_user_counts(&mut self, inputs: &[u32], is_added: bool) -> i64 {
        let mut cost = 0;
        self.worklist.extend(inputs);
        while let Some(index) = self.worklist.pop().map(|index| index as usize) {
            self.step_count += 1;
            let user_counts = &mut self.user_counts[index];
            *user_counts = if is_added { *user_counts + 1 } else { *user_counts - 1 };
            if *user_counts == u32::from(is_added) {
                let candidate = &self.values[index].candidates[self.chosen[index]];
                cost += i64::from(candidate.cost);
                self.worklist.extend(&candidate.inputs);
            }
        }
        cost
    }

    /// Changes the candidate of a needed value, and gives the change in the total.
    fn switch_candidate(&mut self, index: usize, candidate: usize) -> i64 {
        let candidates = &self.values[index].candidates;
        let (old, new) =
            (&candidates[std::mem::replace(&mut self.chosen[index], candidate)], &candidates[candidate]);
        // Adding first keeps the inputs that both candidates share from being walked.
        i64::from(new.cost) + self.update_user_counts(&new.inputs, true)
            - i64::from(old.cost)
            - self.update_user_counts(&old.inputs, false)
    }

    /// Takes every change of one candidate that lowers the total, and gives the sum of those changes.
    fn run_local_search(&mut self) -> i64 {
        let candidates: usize = self.values.iter().map(|value| value.candidates.len()).sum();
        let (mut total, limit) = (0, self.step_count + MAX_STEPS_PER_CANDIDATE * candidates);
        for _ in 0..MAX_SWEEPS {
            let before = total;
            for (index, value) in
                self.values.iter().enumerate().rev().filter(|(_, value)| value.candidates.len() > 1)
            {
                for candidate in 0..value.candidates.len() {
                    let current = self.chosen[index];
                    if candidate != current && self.user_counts[index] > 0 && self.step_count < limit {
                        match self.switch_candidate(index, candidate) {
                            gain @ ..0 => total += gain,
                            _ => _ = self.switch_candidate(index, current),
                        }
                    }
                }
            }
            if total == before {
                break;
            }
        }
        total
    }
}
