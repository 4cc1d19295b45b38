//! Bit-vector terms: the one form that instruction semantics compile to.
//!
//! A term is 1 to 64 bits wide and has a value in each lane of the wave. Floats are their bit patterns.

mod float;
mod op;
mod shadow;
mod simplify;

use rustc_hash::FxHashMap;

pub use op::{Load, Op, Space, Widths, mask, mix};

/// A node of a [`Terms`] arena.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);

impl Term {
    /// The position in the arena; arguments come before their users.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operation and its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub width: u8,
    /// Whether lanes can differ.
    pub varying: bool,
    /// The first [`Op::arity`] of these are used.
    pub args: [Term; 3],
}

impl Node {
    /// The arguments in use.
    pub fn args(&self) -> &[Term] {
        &self.args[..self.op.arity()]
    }
}

/// An arena of shared, simplified terms.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    nodes: Vec<Node>,
    known: FxHashMap<Node, Term>,
}

impl std::ops::Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term.index()]
    }
}

impl Terms {
    /// Every node, arguments first.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The width of `term` in bits.
    pub fn width(&self, term: Term) -> u8 {
        self[term].width
    }

    /// The value of `term`, if it is a constant.
    pub fn value(&self, term: Term) -> Option<u64> {
        match self[term].op {
            Op::Const(value) => Some(value),
            _ => None,
        }
    }

    /// The widths that the meaning of `node` depends on.
    pub fn widths(&self, node: &Node) -> Widths {
        Widths { result: node.width, first: node.args().first().map_or(0, |&arg| self.width(arg)) }
    }

    fn intern(&mut self, node: Node) -> Term {
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Term(self.nodes.len() as u32 - 1)
        })
    }

    /// The low `width` bits of `value`.
    pub fn constant(&mut self, value: u64, width: u8) -> Term {
        self.intern(Node {
            op: Op::Const(value & mask(width)),
            width,
            varying: false,
            args: Default::default(),
        })
    }

    /// The input numbered `index`.
    pub fn input(&mut self, index: usize, width: u8, varying: bool) -> Term {
        self.intern(Node { op: Op::Input(index as u32), width, varying, args: Default::default() })
    }

    /// The number of the lane, in 32 bits.
    pub fn lane(&mut self) -> Term {
        self.intern(Node { op: Op::Lane, width: 32, varying: true, args: Default::default() })
    }

    /// `op` applied to `args`, simplified.
    pub fn apply(&mut self, op: Op, width: u8, args: &[Term]) -> Term {
        let mut node = Node { op, width, varying: false, args: Default::default() };
        node.args[..args.len()].copy_from_slice(args);
        if op.commutes() {
            node.args[..2].sort_by_key(|&arg| (self.value(arg).is_some(), arg));
        }
        node.varying = match op {
            Op::Ballot | Op::Gather => false,
            Op::OwnBit => true,
            Op::Load(load) => !load.is_uniform,
            Op::ReadLane => self[args[1]].varying,
            _ => args.iter().any(|&arg| self[arg].varying),
        };
        self.simplify(&node).unwrap_or_else(|| self.intern(node))
    }

    /// An operation whose result is as wide as its argument.
    pub fn unary(&mut self, op: Op, a: Term) -> Term {
        self.apply(op, self.width(a), &[a])
    }

    /// An operation whose result is as wide as its arguments.
    pub fn binary(&mut self, op: Op, a: Term, b: Term) -> Term {
        self.apply(op, self.width(a), &[a, b])
    }

    /// [`Self::binary`] with a constant on the right.
    pub fn with(&mut self, op: Op, a: Term, b: u64) -> Term {
        let b = self.constant(b, self.width(a));
        self.binary(op, a, b)
    }

    /// The complement.
    pub fn not(&mut self, a: Term) -> Term {
        self.with(Op::Xor, a, !0)
    }

    /// The bitwise conjunction.
    pub fn and(&mut self, a: Term, b: Term) -> Term {
        self.binary(Op::And, a, b)
    }

    /// The bitwise disjunction.
    pub fn or(&mut self, a: Term, b: Term) -> Term {
        self.binary(Op::Or, a, b)
    }

    /// The bits of `a` that are clear in `b`.
    pub fn and_not(&mut self, a: Term, b: Term) -> Term {
        let complement = self.not(b);
        self.and(a, complement)
    }

    /// One bit: whether `a` and `b` are equal.
    pub fn equal(&mut self, a: Term, b: Term) -> Term {
        self.apply(Op::Eq, 1, &[a, b])
    }

    /// One bit: whether `a` is `value`.
    pub fn is(&mut self, a: Term, value: u64) -> Term {
        let value = self.constant(value, self.width(a));
        self.equal(a, value)
    }

    /// One bit: whether any bit of `a` is set.
    pub fn any(&mut self, a: Term) -> Term {
        let zero = self.is(a, 0);
        self.not(zero)
    }

    /// `yes` where the bit `condition` is set, else `no`.
    pub fn select(&mut self, condition: Term, yes: Term, no: Term) -> Term {
        self.apply(Op::Select, self.width(yes), &[condition, yes, no])
    }

    /// `width` bits of `a`, from bit `low` up.
    pub fn extract(&mut self, a: Term, low: u8, width: u8) -> Term {
        self.apply(Op::Extract(low), width, &[a])
    }

    /// `high` above `low`.
    pub fn concat(&mut self, high: Term, low: Term) -> Term {
        self.apply(Op::Concat, self.width(high) + self.width(low), &[high, low])
    }

    /// `a` cut or zero-extended to `width`.
    pub fn resize(&mut self, a: Term, width: u8) -> Term {
        match width.checked_sub(self.width(a)) {
            None | Some(0) => self.extract(a, 0, width),
            Some(more) => {
                let zero = self.constant(0, more);
                self.concat(zero, a)
            }
        }
    }

    /// `a` cut or sign-extended to `width`.
    pub fn resize_signed(&mut self, a: Term, width: u8) -> Term {
        if width > self.width(a) {
            self.apply(Op::SignExtend, width, &[a])
        } else {
            self.extract(a, 0, width)
        }
    }

    /// Each lane's own bit of the lane mask `lanes`.
    pub fn own_bit(&mut self, lanes: Term) -> Term {
        self.apply(Op::OwnBit, 1, &[lanes])
    }

    /// `key` combined with `value` by a function about which nothing is known.
    pub fn mix(&mut self, key: Term, value: Term) -> Term {
        let value = self.resize(value, 64);
        self.binary(Op::Mix, key, value)
    }

    /// The value of `a` in the lowest lane of the mask `lanes`, or in lane 0 if it is empty.
    pub fn first_lane(&mut self, a: Term, lanes: Term) -> Term {
        let width = self.width(lanes);
        let reversed = self.unary(Op::Reverse, lanes);
        let zeros = self.unary(Op::LeadingZeros, reversed);
        let lane = self.with(Op::And, zeros, u64::from(width) - 1);
        let lane = self.resize(lane, 32);
        self.apply(Op::ReadLane, self.width(a), &[a, lane])
    }

    /// Which nodes `roots` depend on, by index.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Term>) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| needed[root.index()] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index] {
                node.args().iter().for_each(|arg| needed[arg.index()] = true);
            }
        }
        needed
    }

    /// Whether `term` has such an operation in it.
    pub fn depends_on(&self, term: Term, is_it: impl Fn(&Node) -> bool) -> bool {
        self.nodes.iter().zip(self.reachable([term])).any(|(node, needed)| needed && is_it(node))
    }

    /// The value of a term that has no lanes and no unknown function.
    pub fn evaluate(&self, term: Term, input: impl Fn(usize) -> u64) -> u64 {
        let (needed, mut values) = (self.reachable([term]), vec![0; term.index() + 1]);
        for (index, node) in self.nodes.iter().enumerate().filter(|&(index, _)| needed[index]) {
            let [a, b, c] = node.args.map(|arg| values[arg.index()]);
            values[index] = match node.op {
                Op::Input(number) => input(number as usize),
                op => op.evaluate(self.widths(node), a, b, c).unwrap_or_default(),
            };
        }
        values[term.index()]
    }

    /// Copies `roots` from another arena, with `input` supplying what stands for each input.
    pub fn import(
        &mut self,
        from: &Terms,
        roots: &[Term],
        mut input: impl FnMut(&mut Terms, usize, &Node) -> Term,
    ) -> Vec<Term> {
        self.import_with(from, roots, |terms, node, _| match node.op {
            Op::Input(number) => Some(input(terms, number as usize, node)),
            _ => None,
        })
    }

    /// Copies `roots` from another arena. `replace` sees each node with its copied arguments, and must replace inputs.
    pub fn import_with(
        &mut self,
        from: &Terms,
        roots: &[Term],
        mut replace: impl FnMut(&mut Terms, &Node, [Term; 3]) -> Option<Term>,
    ) -> Vec<Term> {
        let needed = from.reachable(roots.iter().copied());
        let mut copies = vec![Term::default(); needed.len()];
        for (index, node) in from.nodes.iter().enumerate().filter(|&(index, _)| needed[index]) {
            let args = node.args.map(|arg| copies[arg.index()]);
            copies[index] = replace(self, node, args).unwrap_or_else(|| match node.op {
                Op::Const(_) | Op::Lane => self.intern(*node),
                op => self.apply(op, node.width, &args[..op.arity()]),
            });
        }
        roots.iter().map(|root| copies[root.index()]).collect()
    }
}
