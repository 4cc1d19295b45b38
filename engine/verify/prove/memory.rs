//! Memory as terms, in the model of [`crate::verify::simulate::Memory`]: each lane sees its own stores.

use crate::verify::term::{Load, Op, Space, Term, Terms};

/// A store by the lanes in which `enable` is set.
#[derive(Clone, Copy, PartialEq)]
pub struct SymbolicStore {
    pub space: Space,
    pub address: Term,
    /// The value and its undefined bits.
    pub data: [Term; 2],
    pub enable: Term,
    pub policy: Term,
}

/// One byte after some stores.
struct Byte {
    value: Term,
    undefined: Term,
    is_written: Term,
    policy: Term,
}

/// The bits at `address` after event number `epoch`, before any store.
fn fetch(terms: &mut Terms, space: Space, epoch: usize, [address, policy]: [Term; 2], width: u8) -> Term {
    let lane = if space == Space::Scratch { terms.lane() } else { terms.constant(0, 32) };
    let memory = terms.constant((epoch as u64) << 2 | space as u64, 24);
    let key = terms.concat(memory, policy);
    let (key, address) = (terms.concat(key, lane), terms.resize(address, 64));
    terms.apply(Op::Fetch, width, &[key, address])
}

fn read_byte(
    terms: &mut Terms,
    stores: &[SymbolicStore],
    space: Space,
    address: Term,
    initial: Term,
) -> Byte {
    let zero = terms.constant(0, 8);
    let mut byte = Byte { value: initial, undefined: zero, is_written: terms.constant(0, 1), policy: zero };
    for store in stores.iter().filter(|store| store.space == space) {
        let distance = terms.binary(Op::Sub, address, store.address);
        for index in 0..terms.width(store.data[0]) / 8 {
            let is_here = terms.is(distance, index.into());
            let hits = terms.and(is_here, store.enable);
            let [value, undefined] = store.data.map(|term| terms.extract(term, 8 * index, 8));
            byte = Byte {
                value: terms.select(hits, value, byte.value),
                undefined: terms.select(hits, undefined, byte.undefined),
                is_written: terms.or(hits, byte.is_written),
                policy: terms.select(hits, store.policy, byte.policy),
            };
        }
    }
    byte
}

/// The result of `load`, given the `stores` since event number `epoch`.
pub fn evaluate_load(
    terms: &mut Terms,
    stores: &[SymbolicStore],
    epoch: usize,
    load: Load,
    width: u8,
    [address, enable, policy]: [Term; 3],
    exec: Term,
) -> Term {
    let (stores, epoch) = if load.is_invariant { (&[][..], 0) } else { (stores, epoch) };
    let initial = fetch(terms, load.space, epoch, [address, policy], width);
    let mut value = None;
    for index in 0..width / 8 {
        let (address, initial) =
            (terms.with(Op::Add, address, index.into()), terms.extract(initial, 8 * index, 8));
        let byte = read_byte(terms, stores, load.space, address, initial);
        let byte = if load.is_shadow { byte.undefined } else { byte.value };
        value = Some(value.map_or(byte, |below| terms.concat(byte, below)));
    }
    let zero = terms.constant(0, width);
    let value = terms.select(enable, value.unwrap_or(zero), zero);
    if load.is_uniform { terms.first_lane(value, exec) } else { value }
}

/// One bit: whether the byte at `probe` tells the two lists of stores apart.
pub fn compare_stores(
    terms: &mut Terms,
    [old, new]: [&[SymbolicStore]; 2],
    epoch: usize,
    probe: Term,
) -> Term {
    let mut differs = terms.constant(0, 1);
    if old == new {
        return differs;
    }
    for space in Space::ALL {
        let (address, policy) = (terms.resize(probe, space.address_bits()), terms.constant(0, 8));
        let initial = fetch(terms, space, epoch, [address, policy], 8);
        let [before, after] = [old, new].map(|stores| read_byte(terms, stores, space, address, initial));
        let changed = terms.binary(Op::Xor, before.value, after.value);
        let wrong_bits = terms.and_not(changed, before.undefined);
        let wrong_value = terms.any(wrong_bits);
        let same_policy = terms.equal(before.policy, after.policy);
        let is_allowed = terms.and(before.is_written, same_policy);
        let wrong_store = terms.and_not(after.is_written, is_allowed);
        let here = terms.or(wrong_value, wrong_store);
        differs = terms.or(differs, here);
    }
    differs
}
