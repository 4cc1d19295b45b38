//! Bitwise functions of unknown dwords, as reduced ordered binary decision diagrams (BDDs).

use rustc_hash::FxHashMap;

use crate::target::TruthTable;

/// The most nodes in a BDD, counted as a tree. This bounds the time and recursion depth of every operation.
const MAX_TREE_SIZE: u32 = 255;

/// A dword, each bit of which is the same function of that bit of some variables. Equal functions have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bdd(pub u32);

impl Bdd {
    /// No bit is set.
    pub const ZEROS: Self = Self(0);
    /// Every bit is set.
    pub const ONES: Self = Self(1);
}

#[derive(Clone, Copy)]
struct Node {
    /// Newer variables are nearer the root, so that narrowing a mask adds one node on top.
    variable: u32,
    high: Bdd,
    low: Bdd,
    tree_size: u32,
    constant: Option<i32>,
}

/// The BDD nodes of one function.
#[derive(Clone)]
pub struct BddManager {
    nodes: Vec<Node>,
    unique_table: FxHashMap<(u32, Bdd, Bdd), Bdd>,
    ite_cache: FxHashMap<[Bdd; 3], Bdd>,
    constants: FxHashMap<i32, Bdd>,
}

impl Default for BddManager {
    fn default() -> Self {
        let terminal =
            |id, value| Node { variable: 0, high: id, low: id, tree_size: 0, constant: Some(value) };
        Self {
            nodes: vec![terminal(Bdd::ZEROS, 0), terminal(Bdd::ONES, -1)],
            unique_table: FxHashMap::default(),
            ite_cache: FxHashMap::default(),
            constants: [(0, Bdd::ZEROS), (-1, Bdd::ONES)].into_iter().collect(),
        }
    }
}

impl BddManager {
    fn node(&self, bdd: Bdd) -> Node {
        self.nodes[bdd.0 as usize]
    }

    /// Whether `bdd` is an id that a public operation may have returned.
    pub fn contains(&self, bdd: Bdd) -> bool {
        self.nodes.get(bdd.0 as usize).is_some_and(|node| node.tree_size <= MAX_TREE_SIZE)
    }

    /// A dword of unknown value. Its id is also its variable number.
    pub fn new_variable(&mut self) -> Bdd {
        let variable = self.nodes.len() as u32;
        self.nodes.push(Node { variable, high: Bdd::ONES, low: Bdd::ZEROS, tree_size: 1, constant: None });
        Bdd(variable)
    }

    /// The BDD of `value`. Its bits differ, so the other operations treat it as a variable.
    pub fn intern_constant(&mut self, value: i32) -> Bdd {
        if let Some(&bdd) = self.constants.get(&value) {
            return bdd;
        }
        let bdd = self.new_variable();
        self.nodes[bdd.0 as usize].constant = Some(value);
        self.constants.insert(value, bdd);
        bdd
    }

    /// The value of `bdd`, if it is a constant.
    pub fn as_constant(&self, bdd: Bdd) -> Option<i32> {
        self.node(bdd).constant
    }

    /// The bits of `high` where `condition` has ones, and those of `low` elsewhere. A result above
    /// `MAX_TREE_SIZE` becomes a new variable.
    pub fn select(&mut self, condition: Bdd, high: Bdd, low: Bdd) -> Bdd {
        let exact = self.compute_ite([condition, high, low]);
        if self.contains(exact) { exact } else { self.new_variable() }
    }

    /// Applies `table` to each pair of bits of `left` and `right`.
    pub fn apply(&mut self, table: TruthTable, left: Bdd, right: Bdd) -> Bdd {
        let terminal = |row: u8| Bdd(u32::from(table >> row & 1));
        let high = self.select(right, terminal(3), terminal(2));
        let low = self.select(right, terminal(1), terminal(0));
        self.select(left, high, low)
    }

    /// Whether every bit of `subset` is provably set in `superset`.
    pub fn is_subset(&mut self, subset: Bdd, superset: Bdd) -> bool {
        self.compute_ite([subset, superset, Bdd::ONES]) == Bdd::ONES
    }

    /// The if-then-else operator, by Shannon expansion on the newest variable.
    fn compute_ite(&mut self, operands @ [condition, high, low]: [Bdd; 3]) -> Bdd {
        match operands {
            [Bdd::ONES, ..] => return high,
            [Bdd::ZEROS, ..] => return low,
            [_, Bdd::ONES, Bdd::ZEROS] => return condition,
            _ if high == low => return high,
            _ => {}
        }
        if let Some(&cached) = self.ite_cache.get(&operands) {
            return cached;
        }
        let variable = operands.iter().fold(0, |newest, &bdd| self.node(bdd).variable.max(newest));
        let cofactors = |child: fn(Node) -> Bdd| {
            operands.map(|bdd| if self.node(bdd).variable == variable { child(self.node(bdd)) } else { bdd })
        };
        let (high, low) = (cofactors(|node| node.high), cofactors(|node| node.low));
        let (high, low) = (self.compute_ite(high), self.compute_ite(low));
        let tree_size = self.node(high).tree_size.saturating_add(self.node(low).tree_size).saturating_add(1);
        let result = match (high, low) {
            _ if high == low => high,
            (Bdd::ONES, Bdd::ZEROS) => Bdd(variable),
            _ => *self.unique_table.entry((variable, high, low)).or_insert_with(|| {
                self.nodes.push(Node { variable, high, low, tree_size, constant: None });
                Bdd(self.nodes.len() as u32 - 1)
            }),
        };
        self.ite_cache.insert(operands, result);
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Five variables take all 32 combinations in the bits of one dword, so equal dwords are equal functions.
    #[test]
    fn bdds_are_equal_exactly_when_their_truth_tables_are() {
        let (mut bdds, mut random) = (BddManager::default(), fastrand::Rng::with_seed(1));
        let columns = [0xaaaa_aaaa_u32, 0xcccc_cccc, 0xf0f0_f0f0, 0xff00_ff00, 0xffff_0000];
        let mut functions: Vec<_> = columns.into_iter().map(|bits| (bdds.new_variable(), bits)).collect();
        for _ in 0..400 {
            let [(left, x), (right, y)] = [(); 2].map(|()| functions[random.usize(..functions.len())]);
            let table = random.u8(..16);
            let rows = [!x & !y, !x & y, x & !y, x & y].into_iter().enumerate();
            let expected = rows.filter(|(row, _)| table >> row & 1 == 1).fold(0, |all, (_, bits)| all | bits);
            let bdd = bdds.apply(table, left, right);
            assert!(functions.iter().all(|&(other, bits)| (other == bdd) == (bits == expected)));
            assert_eq!(bdds.is_subset(left, right), x & !y == 0);
            functions.push((bdd, expected));
        }
    }
}
