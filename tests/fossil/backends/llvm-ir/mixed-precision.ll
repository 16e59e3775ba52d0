; Multiply-adds in single precision on half-precision values: candidates for v_mad_mix and v_fma_mix.

declare float @llvm.fmuladd.f32(float, float, float)

define float @tint(half %colour, half %gain, float %ambient) {
  %wide.colour = fpext half %colour to float
  %wide.gain = fpext half %gain to float
  %lit = call float @llvm.fmuladd.f32(float %wide.colour, float %wide.gain, float %ambient)
  ret float %lit
}

define float @dot2(<2 x half> %normal, <2 x half> %light, float %sum) {
  %n = fpext <2 x half> %normal to <2 x float>
  %l = fpext <2 x half> %light to <2 x float>
  %n.x = extractelement <2 x float> %n, i32 0
  %n.y = extractelement <2 x float> %n, i32 1
  %l.x = extractelement <2 x float> %l, i32 0
  %l.y = extractelement <2 x float> %l, i32 1
  %partial = call float @llvm.fmuladd.f32(float %n.x, float %l.x, float %sum)
  %total = call float @llvm.fmuladd.f32(float %n.y, float %l.y, float %partial)
  ret float %total
}

define half @fog(half %depth, half %density, half %base) {
  %wide.depth = fpext half %depth to float
  %wide.density = fpext half %density to float
  %wide.base = fpext half %base to float
  %amount = call float @llvm.fmuladd.f32(float %wide.depth, float %wide.density, float %wide.base)
  %narrow = fptrunc float %amount to half
  ret half %narrow
}
