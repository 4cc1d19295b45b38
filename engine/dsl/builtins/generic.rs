//! The built-ins for GlobalISel.

topic! {
    Generic "GlobalISel"
    TypeOf "type" (reg: Reg) -> Class "The low-level type of a generic register, such as `s32`, `p1` or `v2s16`.";
    ElementType "element_type" (of: Class) -> Class "The type of one element of a vector type; any other type is its own.";
    ScalarType "scalar_type" (bits: Int) -> Class "The scalar type of that width.";
    NewInBank "new_in_bank" (of: Class, bank: Any) -> Reg "A new generic register of that type in `sgpr`, `vgpr`, `agpr` or `vcc`.";
    Legalized "legalized" () -> Bool "Whether LLVM's legalizer has run, so that only legal types may be introduced.";
}
