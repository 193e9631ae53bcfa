// Filters for images of four channels. Each checks its bounds, so the range may be rounded up.

constant sampler_t pixels = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

// The mean of a square of 5 x 5 pixels.
kernel void blur(read_only image2d_t x, write_only image2d_t y) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (any(at >= get_image_dim(y))) {
        return;
    }
    float4 sum = 0;
    for (int dy = -2; dy <= 2; ++dy) {
        for (int dx = -2; dx <= 2; ++dx) {
            sum += read_imagef(x, pixels, at + (int2)(dx, dy));
        }
    }
    write_imagef(y, at, sum / 25);
}

// Moves each pixel away from its blurred value, and keeps its opacity.
kernel void sharpen(float amount, read_only image2d_t x, read_only image2d_t blurred,
                    write_only image2d_t y) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (any(at >= get_image_dim(y))) {
        return;
    }
    float4 own = read_imagef(x, pixels, at);
    own.xyz += amount * (own.xyz - read_imagef(blurred, pixels, at).xyz);
    write_imagef(y, at, own);
}
