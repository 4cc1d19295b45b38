//! The cpus and opcodes that instances are made of.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::dsl::Line;
use crate::target::{Bank, Feature, Opcode, PhysReg, Property, Subtarget};
use crate::verify::Semantics;
use crate::verify::prove::mentions::Mentions;

/// These come first, because they differ most.
const LEADING_CPUS: [&str; 8] =
    ["gfx900", "gfx1030", "gfx1100", "gfx90a", "gfx908", "gfx942", "gfx1250", "gfx803"];
/// A line that lists no opcodes and takes more than this gets one opcode of each kind.
const MOST_OPCODES: usize = 1200;

/// What an instance needs of its cpu.
#[derive(Default)]
pub struct Needs {
    pub opcodes: Vec<Opcode>,
    pub accumulators: bool,
}

impl Needs {
    pub fn are_met_by(&self, cpu: &Subtarget) -> bool {
        self.opcodes.iter().all(|&opcode| cpu.has_opcode(opcode))
            && (!self.accumulators || cpu.has(Feature::MAI_INSTS))
    }
}

pub struct Catalogue {
    /// Each cpu, with the features that were added to it.
    pub cpus: Vec<(Subtarget, String)>,
    /// The opcodes that some cpu has: those that compute and have semantics, and all others.
    defined: Vec<Opcode>,
    others: Vec<Opcode>,
    /// One opcode for each way to change the floating-point mode.
    pub mode_writers: Vec<Opcode>,
    /// A one-dword load, store and atomic of each encoding, and the barriers.
    pub accesses: Vec<Opcode>,
}

impl Catalogue {
    pub fn new(semantics: &Semantics, only: Option<&Subtarget>) -> Self {
        let mut names: Vec<_> = Subtarget::cpus().filter(|name| name.starts_with("gfx")).collect();
        names.sort_by_key(|name| LEADING_CPUS.iter().position(|it| it == name).unwrap_or(usize::MAX));
        let mut cpus = Vec::new();
        for features in ["", "+wavefrontsize64", "+real-true16", "-real-true16"] {
            for name in only.map_or(names.clone(), |cpu| vec![cpu.cpu()]) {
                let Ok(cpu) = Subtarget::new("amdgcn", name, features) else { continue };
                let is_new = cpus.iter().all(|(other, _)| *other != cpu);
                let is_real = match features {
                    "" => true,
                    "+wavefrontsize64" => !cpu.has(Feature::GFX1250_INSTS),
                    _ => cpu.has(Feature::TRUE16),
                };
                if is_new && is_real {
                    cpus.push((cpu, features.to_owned()));
                }
            }
        }
        let is_control = |opcode: Opcode| {
            [Property::Branch, Property::Generic, Property::Call].iter().any(|&it| opcode.has(it))
        };
        let all: Vec<_> =
            Opcode::all().filter(|&opcode| opcode != Opcode::UNKNOWN && !is_control(opcode)).collect();
        let (mut defined, others): (Vec<_>, Vec<_>) = all
            .into_par_iter()
            .filter(|&opcode| cpus.iter().any(|(cpu, _)| cpu.has_opcode(opcode)))
            .partition(|&opcode| {
                let is_memory = opcode.has(Property::MayLoad) || opcode.has(Property::MayStore);
                matches!(opcode, Opcode::COPY | Opcode::REG_SEQUENCE)
                    || !is_memory && semantics.defines(opcode)
            });
        defined.sort_by_key(|opcode| (opcode.operands().len().max(3), opcode.name().len()));
        let writes_mode = |opcode: &Opcode| {
            opcode.implicit_defs() == [PhysReg::MODE]
                && !opcode.has(Property::SideEffects)
                && opcode.operands().len() == 1
        };
        let mode_writers = defined.iter().copied().filter(writes_mode).collect();
        let is_plain_access = |opcode: &Opcode| semantics.defines(*opcode) && is_dword_access(*opcode);
        let mut accesses = keep_one_of_each_effect(others.iter().copied().filter(is_plain_access).collect());
        let is_barrier = |opcode: &Opcode| {
            opcode.has(Property::Sopp)
                && opcode.has(Property::Convergent)
                && opcode.has(Property::SideEffects)
                && opcode.operands().is_empty()
        };
        accesses.extend(others.iter().copied().find(is_barrier));
        Self { cpus, defined, others, mode_writers, accesses }
    }

    /// The opcodes to put into the code that a rule inspects, and into the blocks whose edges it changes. The first
    /// list has one for each combination of effects. The second has each opcode with effects of its own.
    pub fn select_context(&self, mentions: &Mentions) -> [Vec<Opcode>; 2] {
        if !mentions.inspects_code && !mentions.changes_edges {
            return Default::default();
        }
        let is_insertable = |opcode: &Opcode| {
            !opcode.has(Property::Terminator) && !opcode.has(Property::Meta) && !opcode.has(Property::Generic)
        };
        let all: Vec<_> = self.defined.iter().chain(&self.others).copied().filter(is_insertable).collect();
        let mentioned = keep_one_of_each_effect(
            mentions
                .opcodes
                .iter()
                .copied()
                .filter(|opcode| is_insertable(opcode) && self.has(*opcode))
                .collect(),
        );
        let mut anywhere = [mentioned, keep_one_of_each_effect(all.clone())].concat();
        let is_special = |opcode: &Opcode| {
            let is_memory = opcode.has(Property::MayLoad) || opcode.has(Property::MayStore);
            let is_lane_access =
                opcode.has(Property::CrossLane) && !opcode.has(Property::Dpp) && opcode.operands().len() <= 4;
            (opcode.has(Property::SideEffects) && (!is_memory || opcode.has(Property::Salu))
                || is_lane_access)
                && !anywhere.contains(opcode)
        };
        let in_blocks =
            if mentions.changes_edges { all.into_iter().filter(is_special).collect() } else { Vec::new() };
        let mut seen = FxHashSet::default();
        anywhere.retain(|&opcode| seen.insert(opcode));
        [anywhere, in_blocks]
    }

    /// The opcodes to try for what computes a source: those mentioned and, if the rule looks there, one of each kind.
    pub fn operand_defs(&self, mentions: &Mentions) -> Vec<Opcode> {
        let is_known = |opcode: &Opcode| {
            self.defined.contains(opcode)
                || opcode.has(Property::Generic)
                || opcode.has(Property::MayLoad) && self.has(*opcode)
        };
        let others = if mentions.looks_up { one_of_each_kind(self.defined.clone()) } else { Vec::new() };
        let mut seen = FxHashSet::default();
        let all = mentions.opcodes.iter().copied().filter(is_known).chain(others);
        all.filter(|&opcode| opcode.def_count() > 0 && seen.insert(opcode)).collect()
    }

    fn has(&self, opcode: Opcode) -> bool {
        self.cpus.iter().any(|(cpu, _)| cpu.has_opcode(opcode))
    }

    /// The opcodes to try for a line. If it lists none, those that the rule mentions come first.
    pub fn opcodes_for(&self, line: &Line, mentioned: &[Opcode]) -> Vec<Opcode> {
        let fits = |opcode: &Opcode| {
            line.test.as_ref().is_none_or(|test| test.decides(*opcode) != Some(false))
                && line.named_layout(*opcode).is_some()
        };
        let usable = |opcode: &Opcode| self.has(*opcode) && fits(opcode);
        if let Some(listed) = &line.opcodes {
            return listed.iter().filter(usable).collect();
        }
        let mut defined: Vec<_> = self.defined.iter().copied().filter(fits).collect();
        if defined.len() > MOST_OPCODES {
            defined = one_of_each_kind(defined);
        }
        // Memory accesses of one word stand for the others.
        let is_wanted = |opcode: &&Opcode| defined.is_empty() || is_dword_access(**opcode);
        let others = one_of_each_kind(self.others.iter().filter(is_wanted).copied().filter(fits).collect());
        let mut seen = FxHashSet::default();
        let all = mentioned.iter().copied().filter(usable).chain(defined).chain(others);
        all.filter(|&opcode| seen.insert(opcode)).collect()
    }
}

/// Opcodes are of one kind if they have the same operands, implicit ones included, and the same properties.
fn one_of_each_kind(mut opcodes: Vec<Opcode>) -> Vec<Opcode> {
    let mut kinds = FxHashSet::default();
    opcodes.retain(|opcode| {
        let properties: Vec<_> = Property::all().filter(|&property| opcode.has(property)).collect();
        kinds.insert((opcode.operands().as_ptr(), opcode.implicit_defs(), opcode.implicit_uses(), properties))
    });
    opcodes
}

fn is_dword_access(opcode: Opcode) -> bool {
    let name = opcode.name();
    name.ends_with("_DWORD")
        || name.contains("_DWORD_")
        || opcode.has(Property::Ds) && name.contains("_B32") && !name.contains("2_")
}

/// Keeps the first opcode for each combination of unit, effects, implicit registers and result bank.
fn keep_one_of_each_effect(mut opcodes: Vec<Opcode>) -> Vec<Opcode> {
    use Property::*;
    const EFFECTS: [Property; 15] = [
        Salu,
        Valu,
        Smem,
        Ds,
        Flat,
        FlatGlobal,
        FlatScratch,
        Mubuf,
        Image,
        Exp,
        MayLoad,
        MayStore,
        SideEffects,
        CrossLane,
        WaitOrPadding,
    ];
    let cpu = Subtarget::new("amdgcn", LEADING_CPUS[0], "").expect("the leading cpus exist");
    opcodes.sort_by_key(|&opcode| {
        (!cpu.has_opcode(opcode), opcode.operands().len().max(2), opcode.name().len())
    });
    let mut seen = FxHashSet::default();
    opcodes.retain(|&opcode| {
        let has_scalar_result = (0..opcode.def_count()).any(|index| {
            cpu.operand_class(opcode, index).is_some_and(|class| class.bank() == Some(Bank::Sgpr))
        });
        seen.insert((EFFECTS.map(|effect| opcode.has(effect)), opcode.implicit_defs(), has_scalar_result))
    });
    opcodes
}
