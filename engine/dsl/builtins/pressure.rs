//! The built-ins on live ranges and register pressure.

topic! {
    Pressure "Register pressure"
    Budget "budget" (bank: Any) -> Int "How many registers of the bank the allocator may use.";
    VgprsAtNoCost "vgprs_at_no_cost" () -> Int "How many VGPRs of the budget cost no waves, with the least favourable size of work group.";
    OverBudget "over_budget" () -> List "The banks whose pressure passed the budget somewhere when the pass began.";
    Pressure "pressure" (here: Instr, bank: Any) -> Int "The registers of the bank that are live or reserved at the instruction.";
    Demand "demand" (here: Instr, bank: Any) -> Int "The pressure, and the registers that tuples keep free for their other parts.";
    LiveAcross "live_across" (here: Instr, bank: Any, most: Int) -> List "The virtual registers that are live across the instruction and not named by it: the `most` whose next use is furthest, that one first.";
    Held "held" (here: Instr, reg: Reg) -> Int "What a virtual register adds to the demand just before the instruction.";
    Relief "relief" (here: Instr, instrs: List, bank: Any) -> Int "How far the demand at `here` would fall if the instructions were on its other side.";
}

topic! {
    Lifetime "Live ranges of virtual registers"
    LiveIn "live_in" (instr: Instr, reg: Reg) -> Int "The lanes that are live just before the instruction, a bit for every 16.";
    LiveOut "live_out" (instr: Instr, reg: Reg) -> Int "The lanes that are live just after the instruction or its bundle.";
    DefinedLanes "defined_lanes" (instr: Instr, reg: Reg) -> Int "Of a register that the instruction names, the lanes that are live before it and have a value on some path.";
    NextUseDistance "next_use_distance" (here: Instr, reg: Reg) -> Int "The instructions until the register is next named: ten times as many for each loop left, a tenth for each entered.";
    EarlierTouches "earlier_touches" (here: Instr, reg: Reg) -> List "The instructions and bundles that read or write the register, and that its value at `here` cannot reach.";
    LaterTouches "later_touches" (here: Instr, reg: Reg) -> List "The other ones: those after `here`, and those in a loop that the value goes round.";
    Gateway "gateway" (here: Instr, reg: Reg) -> Instr "The later touch that every lane passes, once, before any of the others.";
    Runs "runs" (here: Instr, reg: Reg, gap: Int) -> List "The later touches, in lists that share a block and an `$exec`, with at most `gap` instructions between neighbours.";
    ReadLanes "read_lanes" (instrs: List, reg: Reg) -> Int "The lanes that the instructions, taken in order, read before they write them.";
    WrittenLanes "written_lanes" (instrs: List, reg: Reg) -> Int "The lanes that the instructions write.";
    ReachingWriters "reaching_writers" (places: List, reg: Reg) -> List "The instructions and bundles whose value of the register is live just before one of the places.";
    CoversLanes "covers_lanes" (a: Instr, b: Instr) -> Bool "Whether every lane that reaches `b` has run `a` first.";
    Movable "movable" (instr: Instr, place: Instr) -> Bool "Whether it would compute the same just before `place`, in any block.";
    BundleEnd "bundle_end" (instr: Instr) -> Instr "The last instruction of its bundle, or itself.";
    Substitute "substitute" (instr: Instr, old: Reg, new: Reg) -> Instr "An edit with `new` for `old`; no value in a bundle, or if an operand overlaps `old` only in part.";
    NewSlot "new_slot" (reg: Reg) -> Operand "A new spill slot for the register. When the pass ends, slots that are never in use together become one.";
}
