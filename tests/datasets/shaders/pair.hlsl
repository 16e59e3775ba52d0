cbuffer Frame : register(b0) { float4x4 transform; };
Texture2D image : register(t0);
SamplerState linear_filter : register(s0);

struct Varyings { float4 position : SV_Position; float2 uv : TEXCOORD0; };

// CSMain() is only mentioned here.
Varyings VSMain(float4 position : POSITION, float2 uv : TEXCOORD0) {
    Varyings result;
    result.position = mul(transform, position);
    result.uv = uv;
    return result;
}

float4 PSMain(Varyings input) : SV_Target { return image.Sample(linear_filter, input.uv) * transform[0]; }
