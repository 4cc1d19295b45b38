//! A variable in two places that no one register fits: they differ in width, or in bank.

use super::{Context, Finding, each_template};
use crate::diagnostic::Diagnostic;
use crate::dsl::Given;
use crate::dsl::{Constant, Expr, Kind, Line, Rule, Shape, Slot, Span, Step, StepKind, Template, Test};
use crate::target::{Bank, Opcode, RegClass, Subtarget};

/// A line with more opcodes than this says little of its operands.
const MAX_OPCODES: usize = 64;

/// One mention of a variable that says what register it can hold.
struct Site {
    slot: Slot,
    demand: Demand,
    span: Span,
    /// Whether the variable is a register here for certain, rather than perhaps a constant.
    is_register: bool,
    /// Whether the bank counts; the sources of a commutative line may have changed places.
    has_bank: bool,
}

enum Demand {
    /// An operand of one of these opcodes.
    Operand(Vec<(Opcode, usize)>),
    Class(RegClass),
    Bank(Bank),
}

/// A width, if it is known, and a bit for each bank.
type Fit = (Option<u32>, u8);

const BANKS: [(Bank, &str); 3] = [(Bank::Sgpr, "SGPR"), (Bank::Vgpr, "VGPR"), (Bank::Agpr, "AGPR")];

pub fn check<'r>(context: &Context<'r>) -> Vec<Finding<'r>> {
    let check_rule = |rule: &'r Rule| {
        Some(Finding { about: vec![&rule.place], warning: first_clash(rule, &context.cpus)? })
    };
    context.rules.rules.iter().filter_map(check_rule).collect()
}

fn first_clash(rule: &Rule, cpus: &[Subtarget]) -> Option<Diagnostic> {
    let of_plan = |plan: &[Step], sites: &mut Vec<Site>| {
        for step in plan {
            if let StepKind::Line(line, _) = step.kind {
                of_line(&rule.lines[line], sites);
            }
        }
    };
    // Each case is a world of its own, and the pattern alone is one too.
    rule.cases.iter().map(Some).chain([None]).find_map(|case| {
        let mut sites = Vec::new();
        of_plan(&rule.plan, &mut sites);
        let mut is_guarded = rule.plan.iter().any(|step| matches!(step.kind, StepKind::Guard(_)));
        if let Some(case) = case {
            of_plan(&case.plan, &mut sites);
            is_guarded |= !case.plan.is_empty();
            each_template(&case.actions, false, &mut |template, span, may_be_skipped| {
                if !may_be_skipped {
                    of_template(template, span, &mut sites);
                }
            });
        }
        sites.sort_by_key(|site| site.slot);
        sites.chunk_by(|a, b| a.slot == b.slot).find_map(|sites| {
            // A constant fits any width, and a guard or a constraint may see to it that it is one.
            let may_be_constant = is_guarded || is_constrained(rule, sites[0].slot);
            if may_be_constant && !sites.iter().any(|site| site.is_register) {
                return None;
            }
            let (first, others) = sites.split_first()?;
            let pairs = others
                .iter()
                .map(|other| (first, other))
                .chain(others.windows(2).map(|pair| (&pair[0], &pair[1])));
            let (first, second) =
                pairs.into_iter().find(|(a, b)| cpus.iter().all(|cpu| !fits_both(a, b, cpu)))?;
            Some(describe(rule, first, second, cpus))
        })
    })
}

fn is_constrained(rule: &Rule, slot: Slot) -> bool {
    let mut patterns = rule.lines.iter().flat_map(Line::patterns);
    patterns
        .any(|pattern| pattern.test.is_some() && matches!(pattern.shape, Shape::Variable(its) if its == slot))
}

fn of_line(line: &Line, sites: &mut Vec<Site>) {
    let opcodes: Vec<_> = line.opcodes.iter().flat_map(|set| set.iter()).take(MAX_OPCODES + 1).collect();
    let layouts: Vec<_> = opcodes.iter().filter_map(|&opcode| Some((opcode, line.layout(opcode)?))).collect();
    let results = line.results.as_ref().map_or(0, Vec::len);
    for (index, pattern) in line.patterns().enumerate() {
        let Shape::Variable(slot) = pattern.shape else { continue };
        let is_it = |given: &Given<_>| matches!(given, Given::This(its) if std::ptr::eq(*its, pattern));
        let places: Vec<_> = layouts
            .iter()
            .filter_map(|(opcode, given)| Some((*opcode, given.iter().position(is_it)?)))
            .collect();
        let is_register = index < results
            || matches!(pattern.test, Some(Test::Kind(Kind::Reg | Kind::Virtual | Kind::Physical)));
        if !places.is_empty() && opcodes.len() <= MAX_OPCODES {
            let has_bank = index < results || !line.commutative;
            sites.push(Site {
                slot,
                demand: Demand::Operand(places),
                span: line.span,
                is_register,
                has_bank,
            });
        }
        let demand = match pattern.test {
            Some(Test::Class(class)) => Demand::Class(class),
            Some(Test::Bank(bank)) => Demand::Bank(bank),
            _ => continue,
        };
        sites.push(Site { slot, demand, span: line.span, is_register: true, has_bank: true });
    }
}

fn of_template(template: &Template, span: Span, sites: &mut Vec<Site>) {
    let Some(opcode) = template.known_opcode() else { return };
    for (at, given) in template.layout(opcode).into_iter().flatten().enumerate() {
        let Given::This(argument) = given else { continue };
        let (Expr::Variable(slot) | Expr::Fresh(slot, _)) = argument.value else { continue };
        if let Expr::Fresh(_, class) = &argument.value
            && let Expr::Constant(Constant::Class(class)) = **class
        {
            sites.push(Site { slot, demand: Demand::Class(class), span, is_register: true, has_bank: true });
        }
        let (demand, is_register) = (Demand::Operand(vec![(opcode, at)]), at < opcode.def_count());
        sites.push(Site { slot, demand, span, is_register, has_bank: true });
    }
}

impl Site {
    /// The registers that fit, for each opcode that the line may have.
    fn fits(&self, cpu: &Subtarget) -> Vec<Fit> {
        let banks = |has: &dyn Fn(Bank) -> bool| {
            BANKS.iter().fold(0, |mask, &(bank, _)| mask << 1 | u8::from(has(bank)))
        };
        // Classes of 16 bits and of lane masks also take wider registers.
        let of_class = |class: RegClass| {
            ((class.bits() > 1).then_some(class.bits().max(32)), banks(&|bank| class.has_bank(bank)))
        };
        match &self.demand {
            Demand::Operand(places) => places
                .iter()
                .map(|&(opcode, at)| cpu.operand_class(opcode, at).map_or((None, 0), of_class))
                .collect(),
            Demand::Class(class) => vec![of_class(*class)],
            Demand::Bank(wanted) => vec![(None, banks(&|bank| bank == *wanted))],
        }
    }
}

fn fits_both(a: &Site, b: &Site, cpu: &Subtarget) -> bool {
    let agree = |left: &Fit, right: &Fit| {
        let banks_count = a.has_bank && b.has_bank && left.1 != 0 && right.1 != 0;
        left.0.zip(right.0).is_none_or(|(left, right)| left == right)
            && (!banks_count || left.1 & right.1 != 0)
    };
    let others = b.fits(cpu);
    a.fits(cpu).iter().any(|left| others.iter().any(|right| agree(left, right)))
}

fn describe(rule: &Rule, first: &Site, second: &Site, cpus: &[Subtarget]) -> Diagnostic {
    let label = |site: &Site| {
        let (bits, mask) = site.fits(&cpus[0])[0];
        let banks =
            BANKS.iter().zip([4, 2, 1]).filter(|(_, bit)| mask & bit != 0).map(|((_, name), _)| *name);
        let register = format!(
            "{}{}",
            bits.map_or(String::new(), |bits| format!("{bits}-bit ")),
            Vec::from_iter(banks).join(" or ")
        );
        match &site.demand {
            Demand::Operand(places) => {
                let (opcode, at) = places[0];
                let name = opcode
                    .operands()
                    .get(at)
                    .and_then(|info| info.name())
                    .map_or("an operand", |name| name.name());
                format!("{name} of `{}`: {register}", opcode.name())
            }
            _ => format!("as stated: {register}"),
        }
    };
    let (name, source) = (&rule.variables[usize::from(first.slot)], &rule.place.source);
    Diagnostic::warning(format!("no register fits `{name}` in both places"))
        .label(source, second.span.range(), label(second))
        .label(source, first.span.range(), label(first))
        .help(format!("`{name}.sub0` is a part of a register, and `{name}:imm` takes only constants"))
}
