//! The built-ins that ask the value analysis and the scheduling model.

topic! {
    Facts "Facts about 32-bit values in SSA"
    PossibleOnes "possible_ones" (value: Operand) -> Int "The bits that may be 1, as an unsigned number. Also an upper bound.";
    KnownOnes "known_ones" (value: Operand) -> Int "The bits that are always 1, as an unsigned number.";
    SignedMin "signed_min" (value: Operand) -> Int "A lower bound of the value as a signed integer.";
    SignedMax "signed_max" (value: Operand) -> Int "An upper bound of the value as a signed integer.";
    FloatMin "float_min" (value: Operand) -> Int "The bits of a lower bound of the value as a float, NaNs aside.";
    FloatMax "float_max" (value: Operand) -> Int "The bits of an upper bound of the value as a float, NaNs aside.";
    MayBeNan "may_be_nan" (value: Operand) -> Bool "Whether the value may be a NaN.";
    MaySignal "may_be_signalling_nan" (value: Operand) -> Bool "Whether the value may be a signalling NaN.";
}

topic! {
    Cost "Costs"
    IssueCycles "issue_cycles" (opcode: Opcode) -> Int "How long it occupies its unit in LLVM's scheduling model, in full-rate instructions.";
    Latency "latency" (opcode: Opcode) -> Int "The cycles until its result is ready in LLVM's scheduling model.";
    Frequency "frequency" (instr: Instr) -> Int "An estimate of how often it runs, where the entry block counts 16. At least 1.";
}
