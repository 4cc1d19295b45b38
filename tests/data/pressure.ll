; Functions that need more registers than they may use, each with its own kind of control flow.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @branches(ptr addrspace(1) %in, ptr addrspace(1) %out) #0 {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr <16 x float>, ptr addrspace(1) %in, i32 %id
  %to = getelementptr <16 x float>, ptr addrspace(1) %out, i32 %id
  %a = load <16 x float>, ptr addrspace(1) %from
  %low = icmp ult i32 %id, 20
  br i1 %low, label %then, label %else
then:
  store volatile i32 1, ptr addrspace(1) %in
  %squares = fmul <16 x float> %a, %a
  br label %join
else:
  store volatile i32 2, ptr addrspace(1) %out
  %b = load <16 x float>, ptr addrspace(1) %to
  %sums = fadd <16 x float> %a, %b
  br label %join
join:
  %result = phi <16 x float> [ %squares, %then ], [ %sums, %else ]
  store <16 x float> %result, ptr addrspace(1) %to
  ret void
}

define amdgpu_kernel void @divergent_loop(ptr addrspace(1) %data) #1 {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %turns = and i32 %id, 3
  %place = getelementptr <8 x i64>, ptr addrspace(1) %data, i32 %id
  %first = load <8 x i64>, ptr addrspace(1) %place
  br label %loop
loop:
  %turn = phi i32 [ 0, %entry ], [ %next, %loop ]
  %value = phi <8 x i64> [ %first, %entry ], [ %mixed, %loop ]
  %swapped = shufflevector <8 x i64> %value, <8 x i64> poison, <8 x i32> <i32 5, i32 0, i32 1, i32 2, i32 3, i32 4, i32 7, i32 6>
  %mixed = add <8 x i64> %swapped, %first
  store volatile i32 %turn, ptr addrspace(1) %data
  %next = add i32 %turn, 1
  %again = icmp ule i32 %next, %turns
  br i1 %again, label %loop, label %exit
exit:
  %result = xor <8 x i64> %mixed, %value
  store <8 x i64> %result, ptr addrspace(1) %place
  ret void
}

define amdgpu_kernel void @whole_wave(ptr addrspace(1) %data) #0 {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr <32 x i32>, ptr addrspace(1) %data, i32 %id
  %a = load <32 x i32>, ptr addrspace(1) %place
  %low = icmp ult i32 %id, 20
  br i1 %low, label %scan, label %join
scan:
  %own = load volatile i32, ptr addrspace(1) %place
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %own, i32 0)
  %left = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %all, i32 273, i32 15, i32 15, i1 false)
  %pair = add i32 %all, %left
  %far = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %pair, i32 274, i32 15, i32 15, i1 false)
  %four = add i32 %pair, %far
  %sum = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %four)
  store volatile i32 %sum, ptr addrspace(1) %data
  br label %join
join:
  store <32 x i32> %a, ptr addrspace(1) %place
  ret void
}

declare i32 @elsewhere(i32)

define amdgpu_kernel void @call(ptr addrspace(1) %data) #0 {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr <32 x i32>, ptr addrspace(1) %data, i32 %id
  %a = load <32 x i32>, ptr addrspace(1) %place
  %b = call i32 @elsewhere(i32 %id) "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z"
  %result = insertelement <32 x i32> %a, i32 %b, i32 5
  store <32 x i32> %result, ptr addrspace(1) %place
  ret void
}

define amdgpu_kernel void @scalars(ptr addrspace(1) %out, <32 x i32> %a, <16 x i32> %b, i32 %turns) #2 {
entry:
  br label %loop
loop:
  %turn = phi i32 [ 0, %entry ], [ %next, %loop ]
  %value = phi <32 x i32> [ %a, %entry ], [ %product, %loop ]
  %product = mul <32 x i32> %value, %value
  store volatile <16 x i32> %b, ptr addrspace(1) %out
  %next = add i32 %turn, 1
  %most = and i32 %turns, 3
  %again = icmp ule i32 %next, %most
  br i1 %again, label %loop, label %exit
exit:
  store <32 x i32> %product, ptr addrspace(1) %out
  ret void
}

attributes #0 = { "amdgpu-num-vgpr"="28" }
attributes #1 = { "amdgpu-num-vgpr"="40" }
attributes #2 = { "amdgpu-num-sgpr"="56" }
