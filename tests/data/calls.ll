; Kernels whose descriptors or registers depend on state that MIR text does not record.
target triple = "amdgcn-amd-amdhsa"

@shared = external addrspace(3) global [0 x i32]

; `%kept` lives across the call, in a register that the callees leave alone.
define amdgpu_kernel void @caller(ptr addrspace(1) %data, i32 %count) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i32, ptr addrspace(1) %data, i32 %lane
  %kept = load volatile i32, ptr addrspace(1) %place
  %result = call fastcc i32 @middle(i32 %lane, i32 %count)
  %sum = xor i32 %kept, %result
  store i32 %sum, ptr addrspace(1) %place
  ret void
}

define internal fastcc i32 @middle(i32 %x, i32 %y) noinline norecurse {
  %first = call fastcc i32 @leaf(i32 %x, i32 %y)
  %product = mul i32 %first, %x
  ret i32 %product
}

define internal fastcc i32 @leaf(i32 %x, i32 %y) noinline norecurse {
  %mixed = xor i32 %x, %y
  ret i32 %mixed
}

; Reads a workgroup id, which follows the user SGPRs, and uses dynamic LDS.
define amdgpu_kernel void @launched(ptr addrspace(1) %data) {
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %mixed = xor i32 %group, %lane
  store volatile i32 %mixed, ptr addrspace(3) @shared
  ret void
}
