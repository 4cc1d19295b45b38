//! The e-graph of one region: a stretch of a block under one `$exec`.
//!
//! An equality that a rule finds holds for the active lanes of its region and may fail for the others, so no e-class
//! spans two regions. A value from elsewhere is a leaf that brings its facts along.

use egg::{Analysis, DidMerge, EGraph, Id, Language};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::candidate::get_only_result;
use super::refinement::is_underspecified;
use crate::analysis::known_bits::{TransferContext, ValueFacts, transfer};
use crate::analysis::{FunctionAnalyses, access};
use crate::mir::{Instr, InstrFlags, InstrId, Operand, Reg, RegFlags, VReg};
use crate::target::{Opcode, Property, RegClass, SubReg};

/// An e-graph of up to this many e-nodes restores congruence whenever two classes merge. A larger one waits until it
/// has grown by a quarter, since a rebuild visits every class.
const MAX_EAGER_REBUILD_SIZE: usize = 256;

/// What an instruction is, apart from the virtual registers that it reads and writes.
#[derive(PartialEq, Eq, Hash)]
struct Operator {
    opcode: Opcode,
    flags: InstrFlags,
    operands: SmallVec<Operand, 12>,
    result_class: Option<RegClass>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum ENode {
    /// The value of a register.
    Register(VReg),
    /// The effect of an instruction that has no single result.
    Effect(InstrId),
    Instr {
        operator: u32,
        /// Set where equal operands do not make equal values, as for loads and reads of physical registers.
        position: Option<InstrId>,
        sources: SmallVec<Id, 4>,
    },
}

impl Language for ENode {
    type Discriminant = std::mem::Discriminant<Self>;

    fn discriminant(&self) -> Self::Discriminant {
        std::mem::discriminant(self)
    }

    fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Instr { operator: a, position: a_position, .. },
                Self::Instr { operator: b, position: b_position, .. },
            ) => (a, a_position) == (b, b_position),
            _ => self == other,
        }
    }

    fn children(&self) -> &[Id] {
        if let Self::Instr { sources, .. } = self { sources } else { &[] }
    }

    fn children_mut(&mut self) -> &mut [Id] {
        if let Self::Instr { sources, .. } = self { sources } else { &mut [] }
    }
}

/// What holds for a whole e-class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassData {
    /// `None` if a rule may have refined the value, so that its e-nodes differ in their facts.
    pub facts: Option<ValueFacts>,
    /// The register of the function that is defined first among those that hold the value.
    pub leader: Option<VReg>,
    /// A temporary that holds the value.
    pub temporary: Option<VReg>,
}

/// Computes [`ClassData`]: known bits, ranges and the leader.
struct ValueAnalysis<'f> {
    function: &'f FunctionAnalyses<'f>,
    /// `None` where the value analysis does not apply, and in a proof, which must see each constant behind a fact.
    context: Option<TransferContext<'f>>,
    /// For each operator, an instance whose sources are placeholders numbered like the e-node's children.
    operators: IndexMap<Operator, Option<Instr>, FxBuildHasher>,
    /// The facts that the regions so far have found for their own registers.
    region_facts: FxHashMap<VReg, ValueFacts>,
}

impl ValueAnalysis<'_> {
    fn get_register_facts(&self, reg: Reg) -> ValueFacts {
        let Some(context) = self.context.filter(|_| self.function.bits(reg) == Some(32)) else {
            return ValueFacts::UNKNOWN;
        };
        let facts = self.function.known_bits().get_facts(self.function, context, reg);
        match reg {
            Reg::Virt(vreg, SubReg::NONE) if let Some(&found) = self.region_facts.get(&vreg) => {
                facts.intersect(found)
            }
            _ => facts,
        }
    }

    fn is_defined_before(&self, a: VReg, b: VReg) -> bool {
        match (self.function.unique_def(a), self.function.unique_def(b)) {
            (Some(a), Some(b)) => self.function.dominates(a, b),
            (_, b) => b.is_some(),
        }
    }
}

impl Analysis<ENode> for ValueAnalysis<'_> {
    type Data = ClassData;

    fn make(egraph: &mut EGraph<ENode, Self>, node: &ENode, _: Id) -> ClassData {
        let (analysis, mut data) =
            (&egraph.analysis, ClassData { facts: Some(ValueFacts::UNKNOWN), leader: None, temporary: None });
        match node {
            &ENode::Register(vreg) if vreg.is_placeholder() => data.temporary = Some(vreg),
            &ENode::Register(vreg) => {
                let is_exact = !is_underspecified(analysis.function, vreg, InstrFlags::empty());
                (data.facts, data.leader) =
                    (is_exact.then(|| analysis.get_register_facts(vreg.into())), Some(vreg));
            }
            ENode::Instr { operator, sources, .. }
                if let (Some(context), Some(instr)) =
                    (analysis.context, &analysis.operators[*operator as usize])
                    && let Some(result) = get_only_result(instr) =>
            {
                let mut get_source_facts = |source: Reg| {
                    let Reg::Virt(vreg, sub) = source else { return ValueFacts::UNKNOWN };
                    let child = vreg.placeholder_serial().and_then(|index| sources.get(index as usize));
                    match child.map(|&child| egraph[child].data) {
                        Some(ClassData { facts: Some(facts), .. }) if sub == SubReg::NONE => facts,
                        Some(ClassData { facts: Some(_), leader: Some(leader), .. }) => {
                            analysis.get_register_facts(Reg::Virt(leader, sub))
                        }
                        _ => ValueFacts::UNKNOWN,
                    }
                };
                data.facts = Some(transfer(context, instr, result.into(), &mut get_source_facts));
            }
            _ => {}
        }
        data
    }

    fn merge(&mut self, target: &mut ClassData, other: ClassData) -> DidMerge {
        let leader = match (target.leader, other.leader) {
            (Some(a), Some(b)) => Some(if self.is_defined_before(b, a) { b } else { a }),
            (a, b) => a.or(b),
        };
        let merged = ClassData {
            facts: target.facts.zip(other.facts).map(|(a, b)| a.intersect(b)),
            leader,
            temporary: target.temporary.or(other.temporary),
        };
        DidMerge(std::mem::replace(target, merged) != merged, other != merged)
    }
}

pub struct RegionGraph<'f> {
    egraph: EGraph<ENode, ValueAnalysis<'f>>,
    /// The opcodes of the e-nodes that another instruction may equal.
    shared_opcodes: FxHashSet<Opcode>,
    /// The registers that the region defines and the e-graph holds, with their classes.
    members: Vec<(VReg, Id)>,
    needs_rebuild: bool,
    size_at_rebuild: usize,
}

impl<'f> RegionGraph<'f> {
    pub fn new(function: &'f FunctionAnalyses<'f>, computes_facts: bool) -> Self {
        let context = computes_facts.then(|| TransferContext::new(function));
        let analysis = ValueAnalysis {
            function,
            context,
            operators: IndexMap::default(),
            region_facts: FxHashMap::default(),
        };
        Self {
            egraph: EGraph::new(analysis),
            shared_opcodes: FxHashSet::default(),
            members: Vec::new(),
            needs_rebuild: false,
            size_at_rebuild: 0,
        }
    }

    pub fn get_data(&self, class: Id) -> ClassData {
        self.egraph[class].data
    }

    /// The facts of `vreg`, if some e-class has held it.
    pub fn get_facts(&self, vreg: VReg) -> Option<ValueFacts> {
        let class = self.egraph.lookup(ENode::Register(vreg));
        class.map_or_else(
            || self.egraph.analysis.region_facts.get(&vreg).copied(),
            |class| self.get_data(class).facts,
        )
    }

    pub fn add_register(&mut self, vreg: VReg) -> Id {
        self.egraph.add(ENode::Register(vreg))
    }

    /// Adds an instruction of the region with its result, and returns the class of both.
    pub fn add_definition(&mut self, instr: &Instr, id: InstrId) -> Id {
        let (node, result) = (self.add_instr(instr, id), get_only_result(instr));
        let class = self.egraph.add(result.map_or(ENode::Effect(id), ENode::Register));
        self.members.extend(result.map(|vreg| (vreg, class)));
        self.union(node, class);
        class
    }

    /// Whether an equal instruction elsewhere in the region computes the same value, and is worth sharing.
    pub fn is_shareable(&self, instr: &Instr) -> bool {
        let function = self.egraph.analysis.function;
        let Some(result) = get_only_result(instr) else { return false };
        let is_position_independent =
            |reg| matches!(reg, Reg::Virt(..)) || reg == access::EXEC || function.is_stable(reg);
        // Sharing a constant or a copy that the function has twice would only extend a live range.
        let is_cheap = matches!(instr.opcode, Opcode::COPY | Opcode::PHI | Opcode::REG_SEQUENCE)
            || !access::reads(instr).any(|source| matches!(source.reg, Reg::Virt(..)));
        (!is_cheap || result.is_placeholder())
            && access::is_pure(function, instr)
            && !instr.opcode.has(Property::MayLoad)
            && instr
                .regs()
                .all(|operand| operand.flags.contains(RegFlags::DEF) || is_position_independent(operand.reg))
    }

    /// A quick test that is true if `instr` equals an e-node of the graph.
    #[inline]
    pub fn may_contain(&self, instr: &Instr) -> bool {
        let is_known = |vreg| self.egraph.lookup(ENode::Register(vreg)).is_some();
        self.shared_opcodes.contains(&instr.opcode)
            && access::reads(instr).filter_map(|source| source.reg.as_vreg()).all(is_known)
    }

    /// Adds the e-node of `instr` at the position `id`, and returns its class.
    pub fn add_instr(&mut self, instr: &Instr, id: InstrId) -> Id {
        let (function, is_shareable, mut sources) =
            (self.egraph.analysis.function, self.is_shareable(instr), SmallVec::new());
        let mut erase_register = |operand: &Operand| {
            let Operand::Reg(operand) = *operand else { return *operand };
            let Reg::Virt(vreg, sub) = operand.reg else {
                return Operand::with_flags(operand.reg, operand.flags - RegFlags::KILLED);
            };
            if !operand.flags.contains(RegFlags::DEF) {
                sources.push(self.add_register(vreg));
            }
            Operand::with_flags(Reg::Virt(VReg::from_index(0), sub), operand.flags - RegFlags::KILLED)
        };
        let operands = instr.operands.iter().map(&mut erase_register).collect();
        let result_class = get_only_result(instr).and_then(|vreg| function.vreg(vreg).class);
        let entry = self.egraph.analysis.operators.entry(Operator {
            opcode: instr.opcode,
            flags: instr.flags,
            operands,
            result_class,
        });
        let operator = entry.index() as u32;
        entry.or_insert_with(|| number_sources(function, instr));
        if is_shareable {
            self.shared_opcodes.insert(instr.opcode);
        }
        self.egraph.add(ENode::Instr { operator, position: (!is_shareable).then_some(id), sources })
    }

    /// Records that two classes are equal, and returns whether they were distinct.
    pub fn union(&mut self, a: Id, b: Id) -> bool {
        // On a tie egg keeps the first as the root, and its lookups compress no path. Equal values would form a chain.
        let (a, b) = (self.egraph.find(a), self.egraph.find(b));
        self.needs_rebuild |= a != b && [a, b].iter().all(|&class| self.egraph[class].parents().len() > 0);
        self.egraph.union(a.min(b), a.max(b))
    }

    /// Merges the classes whose e-nodes have become equal. That happens only if two classes with users have merged.
    pub fn restore_congruence(&mut self) {
        let size = self.egraph.nodes().len();
        if self.needs_rebuild && (size <= MAX_EAGER_REBUILD_SIZE || 4 * size > 5 * self.size_at_rebuild) {
            // egg times this for its log, and its real clock calibrates for longer than a whole run takes.
            thread_local!(static MOCK_CLOCK: quanta::Clock = quanta::Clock::mock().0);
            MOCK_CLOCK.with(|clock| quanta::with_clock(clock, || self.egraph.rebuild()));
            (self.needs_rebuild, self.size_at_rebuild) = (false, size);
        }
    }

    /// Starts the next region, and keeps the facts that this one has found.
    pub fn begin_region(&mut self) {
        if self.egraph.is_empty() {
            return;
        }
        for (vreg, class) in self.members.drain(..) {
            if let Some(facts) = self.egraph[class].data.facts.filter(|&facts| facts != ValueFacts::UNKNOWN) {
                self.egraph.analysis.region_facts.insert(vreg, facts);
            }
        }
        let old = &mut self.egraph.analysis;
        let (operators, region_facts) =
            (std::mem::take(&mut old.operators), std::mem::take(&mut old.region_facts));
        self.egraph = EGraph::new(ValueAnalysis { operators, region_facts, ..*old });
        self.shared_opcodes.clear();
        (self.needs_rebuild, self.size_at_rebuild) = (false, 0);
    }
}

/// A copy of `instr` in which each virtual source is the placeholder of its index; `None` unless it has one result of
/// 32 bits, since facts describe no other.
fn number_sources(function: &FunctionAnalyses, instr: &Instr) -> Option<Instr> {
    get_only_result(instr).filter(|&result| function.bits(result.into()) == Some(32))?;
    let mut instr = instr.clone();
    let sources = instr
        .operands
        .iter_mut()
        .filter_map(Operand::as_reg_mut)
        .filter(|operand| !operand.flags.contains(RegFlags::DEF));
    let vregs =
        sources.filter_map(|source| if let Reg::Virt(vreg, _) = &mut source.reg { Some(vreg) } else { None });
    for (index, vreg) in (0..).zip(vregs) {
        *vreg = function.get_placeholder_vreg(function.vreg(*vreg), index)?;
    }
    Some(instr)
}
