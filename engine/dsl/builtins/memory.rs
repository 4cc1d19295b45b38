//! The built-ins for memory operands.

topic! {
    Memory "Memory operands"
    Size "memory_size" (instr: Instr) -> Int "The bytes that its memory operands cover together.";
    Alignment "alignment" (instr: Instr) -> Int "The least alignment of its memory operands, in bytes.";
    AddressSpace "address_space" (instr: Instr) -> Int "The address space of its memory operands, if they agree, such as `GLOBAL_ADDRESS`.";
    Ordering "memory_ordering" (instr: Instr) -> Int "The strongest ordering of its memory operands: `NOT_ATOMIC`, `MONOTONIC`, and so on.";
    Flags "memory_flags" (instr: Instr) -> Int "The `MO_*` bits that all its memory operands have; `MO_VOLATILE` if any has it.";
}
