// The two nearest units of each signal. A thread has one signal; a block shares a tile of prototypes.
constexpr int UNITS = 32;
constexpr int FEATURES = 64;

extern "C" __global__ void nearest_two(
    const float* columns,     // (features, signals), so that neighbouring threads read neighbouring cells
    const float* prototypes,  // (units, features)
    long long signals, long long units, long long features,
    int* winners,             // (2, signals)
    float* squares) {         // (2, signals)
    // Rows are padded, so that filling the tile does not hit one memory bank.
    alignas(16) __shared__ float tile[FEATURES][UNITS + 4];
    const long long signal = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    const bool active = signal < signals;
    float best = __int_as_float(0x7f800000), next = best;
    int first = 0, second = 0;

    for (long long unit = 0; unit < units; unit += UNITS) {
        float total[UNITS] = {};
        for (long long start = 0; start < features; start += FEATURES) {
            const int width = features - start < FEATURES ? (int)(features - start) : FEATURES;
            __syncthreads();
            for (int cell = threadIdx.x; cell < UNITS * width; cell += blockDim.x) {
                const int u = cell / width, f = cell % width;
                tile[f][u] = unit + u < units ? prototypes[(unit + u) * features + start + f] : 0.0f;
            }
            __syncthreads();
            for (int f = 0; active && f < width; f++) {
                const float value = columns[(start + f) * signals + signal];
#pragma unroll
                for (int u = 0; u < UNITS; u++) {
                    const float gap = value - tile[f][u];
                    total[u] += gap * gap;
                }
            }
        }
#pragma unroll
        for (int u = 0; u < UNITS; u++) {
            if (unit + u >= units) continue;
            if (total[u] < best) {
                next = best, second = first;
                best = total[u], first = (int)(unit + u);
            } else if (total[u] < next) {
                next = total[u], second = (int)(unit + u);
            }
        }
    }
    if (active) {
        winners[signal] = first, winners[signals + signal] = second;
        squares[signal] = best, squares[signals + signal] = next;
    }
}
