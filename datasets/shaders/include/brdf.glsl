struct Surface {
    vec3 position;
    vec3 normal;
    vec3 to_eye;
    vec3 diffuse;
    vec3 specular;
    float roughness;
};

struct Light {
    vec3 position;
    float inverse_range;
    vec3 color;
    float cone_scale;
    vec3 direction;
    float cone_offset;
};

Surface make_surface(vec3 position, vec3 normal, vec3 eye, vec3 albedo, float metallic, float roughness) {
    return Surface(position, normal, normalize(eye - position), albedo * (1.0 - metallic),
                   mix(vec3(0.04), albedo, metallic), max(roughness, 0.045));
}

float distribution(float n_h, float alpha) {
    float k = alpha / (1.0 - n_h * n_h + n_h * n_h * alpha * alpha);
    return k * k / PI;
}

float visibility(float n_v, float n_l, float alpha) { return 0.5 / mix(2.0 * n_l * n_v, n_l + n_v + 1e-4, alpha); }

vec3 fresnel(vec3 f0, float v_h) {
    float m = 1.0 - v_h;
    float m2 = m * m;
    return f0 + (1.0 - f0) * (m2 * m2 * m);
}

vec3 shade(Surface surface, vec3 to_light, vec3 radiance) {
    vec3 half_way = normalize(to_light + surface.to_eye);
    float n_l = saturate(dot(surface.normal, to_light));
    float n_v = abs(dot(surface.normal, surface.to_eye)) + 1e-4;
    float n_h = saturate(dot(surface.normal, half_way));
    float alpha = surface.roughness * surface.roughness;
    vec3 specular = fresnel(surface.specular, saturate(dot(to_light, half_way)));
    specular *= distribution(n_h, alpha) * visibility(n_v, n_l, alpha);
    return (surface.diffuse / PI + specular) * radiance * n_l;
}

vec3 shade_light(Surface surface, Light light, bool spot) {
    vec3 to_light = light.position - surface.position;
    float squared = dot(to_light, to_light);
    to_light *= inversesqrt(squared);
    float reach = squared * light.inverse_range * light.inverse_range;
    float window = saturate(1.0 - reach * reach);
    float attenuation = window * window / max(squared, 1e-4);
    if (spot) {
        float cone = saturate(dot(-light.direction, to_light) * light.cone_scale + light.cone_offset);
        attenuation *= cone * cone;
    }
    return shade(surface, to_light, light.color * attenuation);
}
