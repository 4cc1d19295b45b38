//! The order of a search. From the anchor, each step takes the first clause that can be reached.

use crate::dsl::{Key, Line, Pattern, Role, Shape, Slot, Slots, Span, Step, StepKind, Via};

impl Pattern {
    /// The variable that names this operand's register, or the register that it is part of.
    pub fn register_variable(&self) -> Option<Slot> {
        match self.shape {
            Shape::Variable(slot) | Shape::Part(slot, _) | Shape::Within(_, slot) => Some(slot),
            Shape::Any | Shape::Equal(_) => None,
        }
    }
}

impl Line {
    /// The variables of its results.
    pub fn written(&self) -> impl Iterator<Item = Slot> {
        self.results.iter().flatten().filter_map(Pattern::register_variable)
    }

    /// The variables of its other operands.
    pub fn read(&self) -> impl Iterator<Item = Slot> {
        self.patterns().skip(self.results.as_ref().map_or(0, Vec::len)).filter_map(Pattern::register_variable)
    }

    fn variables(&self) -> Slots {
        let parts = self.patterns().filter_map(|pattern| match pattern.shape {
            Shape::Within(part, _) => Some(part),
            _ => None,
        });
        let keys = self.fields.iter().filter_map(|(key, _)| match key {
            Key::Variable(slot) => Some(*slot),
            _ => None,
        });
        let all = self.written().chain(self.read()).chain(parts).chain(keys).chain(self.instr);
        all.fold(0, |slots, slot| slots | 1 << slot)
    }
}

/// A clause that is not in the plan yet.
#[derive(Clone)]
pub struct PendingClause {
    step: Step,
    /// The variables that its expressions read.
    needs: Slots,
}

impl PendingClause {
    /// `after` is the line before it in the sequence, and whether a gap lies between.
    pub fn line(index: usize, line: &Line, after: Option<(usize, bool)>, needs: Slots) -> Self {
        let via = after.map_or(Via::Anchor, |(line, gap)| Via::After { line, gap });
        Self::other(StepKind::Line(index, via), line.span, needs, line.variables())
    }

    pub fn other(kind: StepKind, span: Span, needs: Slots, binds: Slots) -> Self {
        Self { step: Step { kind, binds, span }, needs }
    }
}

/// What the steps so far have matched.
#[derive(Clone)]
pub struct Planner {
    anchor: usize,
    matched: Vec<usize>,
    bound: Slots,
}

impl Planner {
    pub fn new(anchor: usize) -> Self {
        Self { anchor, matched: Vec::new(), bound: 0 }
    }

    /// The steps for `pending`, or the span of a clause that cannot be reached.
    pub fn plan_clauses(
        &mut self,
        lines: &[Line],
        mut pending: Vec<PendingClause>,
    ) -> Result<Vec<Step>, Span> {
        let mut steps = Vec::with_capacity(pending.len());
        while let Some(first_span) = pending.first().map(|clause| clause.step.span) {
            let ready = |(index, clause): (usize, &PendingClause)| match clause.step.kind {
                _ if clause.needs & !self.bound != 0 => None,
                StepKind::Line(line, via) => {
                    Some((index, Some((line, self.find_candidate_source(lines, line, via)?))))
                }
                // A `let` or `for` must bind its variables before a line compares with them.
                _ => (clause.step.binds & self.bound == 0).then_some((index, None)),
            };
            let (index, line) = pending.iter().enumerate().find_map(ready).ok_or(first_span)?;
            let mut step = pending.remove(index).step;
            if let Some((line, via)) = line {
                step.kind = StepKind::Line(line, via);
                self.matched.push(line);
            }
            step.binds &= !self.bound;
            self.bound |= step.binds;
            steps.push(step);
        }
        Ok(steps)
    }

    fn find_candidate_source(&self, lines: &[Line], index: usize, written: Via) -> Option<Via> {
        let line = &lines[index];
        if self.matched.is_empty() {
            return (index == self.anchor).then_some(Via::Anchor);
        }
        if let Via::After { line: before, .. } = written {
            return self.matched.contains(&before).then_some(written);
        }
        let is_bound = |slot: &Slot| self.bound >> slot & 1 == 1;
        let others = || self.matched.iter().map(|&other| (other, &lines[other]));
        let as_definition = |slot| {
            let reader = others().find(|(_, other)| other.read().any(|read| read == slot));
            let computed = others().all(|(_, other)| other.written().all(|written| written != slot));
            Some(Via::DefinitionOf(
                slot,
                reader.map(|(reader, _)| reader).or(computed.then_some(self.anchor))?,
            ))
        };
        let as_user = |slot| {
            let writes_it = |other: &Line| other.written().any(|written| written == slot);
            let linked = |other: &Line| line.role == Role::Use || other.role == Role::Def;
            let writer =
                others().find(|(_, other)| writes_it(other) && linked(other)).map(|(writer, _)| writer);
            Some(Via::UsersOf(slot, writer.or((line.role == Role::Use).then_some(self.anchor))?))
        };
        (line.instr.filter(is_bound).map(Via::Given))
            .or_else(|| {
                line.written().filter(|slot| line.role == Role::Def && is_bound(slot)).find_map(as_definition)
            })
            .or_else(|| line.read().filter(is_bound).find_map(as_user))
    }
}
