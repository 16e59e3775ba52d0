; Loops, shared memory, scratch and a call. Pointers are typed, which llc 14 needs and later versions accept.

declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()

@tile = internal addrspace(3) global [64 x i32] undef

define amdgpu_kernel void @row_sum(i32 addrspace(1)* %rows, i32 addrspace(1)* %sums, i32 %width) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %lane, %width
  br label %loop

loop:
  %column = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %index = add i32 %first, %column
  %cell = getelementptr i32, i32 addrspace(1)* %rows, i32 %index
  %value = load i32, i32 addrspace(1)* %cell
  %more = add i32 %sum, %value
  %next = add i32 %column, 1
  %again = icmp ult i32 %next, %width
  br i1 %again, label %loop, label %done

done:
  %out = getelementptr i32, i32 addrspace(1)* %sums, i32 %lane
  store i32 %more, i32 addrspace(1)* %out
  ret void
}

define amdgpu_kernel void @reverse(i32 addrspace(1)* %values) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %cell = getelementptr i32, i32 addrspace(1)* %values, i32 %lane
  %value = load i32, i32 addrspace(1)* %cell
  %mine = getelementptr [64 x i32], [64 x i32] addrspace(3)* @tile, i32 0, i32 %lane
  store volatile i32 %value, i32 addrspace(3)* %mine
  call void @llvm.amdgcn.s.barrier()
  %opposite = sub i32 63, %lane
  %theirs = getelementptr [64 x i32], [64 x i32] addrspace(3)* @tile, i32 0, i32 %opposite
  %swapped = load volatile i32, i32 addrspace(3)* %theirs
  store i32 %swapped, i32 addrspace(1)* %cell
  ret void
}

define i32 @through_scratch(i32 %slot, i32 %value) noinline norecurse {
  %table = alloca [100 x i32], addrspace(5)
  %cell = getelementptr [100 x i32], [100 x i32] addrspace(5)* %table, i32 0, i32 %slot
  store volatile i32 %value, i32 addrspace(5)* %cell
  %back = load volatile i32, i32 addrspace(5)* %cell
  ret i32 %back
}

define amdgpu_kernel void @caller(i32 addrspace(1)* %out, i32 %slot) {
  %value = call i32 @through_scratch(i32 %slot, i32 7)
  store i32 %value, i32 addrspace(1)* %out
  ret void
}
