#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_spirv_intrinsics : require

// The float controls that the application asks for. GLSL has no words for them.
#if !defined(FLOAT_CONTROLS)
#elif FLOAT_CONTROLS == 1
// DenormFlushToZero for 16 bits
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4465], 4460, 16);
#elif FLOAT_CONTROLS == 2
// DenormPreserve for 16 bits
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4464], 4459, 16);
#elif FLOAT_CONTROLS == 3
// RoundingModeRTZ for 16 bits
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4468], 4463, 16);
#elif FLOAT_CONTROLS == 4
// SignedZeroInfNanPreserve for 16 bits
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, 16);
#endif

#define half float16_t
#define half2 f16vec2
#define half3 f16vec3
#define half4 f16vec4
#define saturate(x) clamp(x, 0.0hf, 1.0hf)
