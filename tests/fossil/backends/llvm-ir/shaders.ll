; Pixel shaders in single precision.

declare float @llvm.sqrt.f32(float)
declare float @llvm.maxnum.f32(float, float)

define amdgpu_ps float @brighten(float %colour) {
  %bright = fmul float %colour, 3.25
  ret float %bright
}

define amdgpu_ps float @falloff(float %x, float %y, float inreg %radius) {
  %xx = fmul float %x, %x
  %yy = fmul float %y, %y
  %squared = fadd float %xx, %yy
  %distance = call float @llvm.sqrt.f32(float %squared)
  %ratio = fdiv float %distance, %radius
  %inverse = fsub float 1.0, %ratio
  %clamped = call float @llvm.maxnum.f32(float %inverse, float 0.0)
  ret float %clamped
}
